/* call_tree.h: the call tree of one metric, with stacks merged by name. With a base, both runs share the
 * tree, which is how their stacks are matched. Node 0 is the root and has no name; a parent precedes its
 * children. */
#pragma once

#include "report/labels.h"
#include "report/tally.h"

struct mt_call_node {
    uint32_t parent, first_child, next_sibling; /* 0: no child, no sibling */
    uint32_t name;
    uint32_t self;                /* see mt_call_tree_self() */
    const struct mt_frame *frame; /* one of those merged here, from the new run if it has one; NULL if none */
    struct mt_tally total;
};

struct mt_call_tree {
    const struct mt_report *report;
    struct mt_labels *names;
    struct mt_call_node *nodes;
    uint32_t count;

    uint32_t capacity;
    GArray *selves;
    bool owns_names;
};

struct mt_call_tree *mt_call_tree_build(const struct mt_report *report, enum mt_label_key label_key);

/* By line. A Ruby object's class is in no file, so the line that made the object takes its place. */
struct mt_call_tree *mt_call_tree_build_for_source(const struct mt_report *report);

void mt_call_tree_free(struct mt_call_tree *tree);
typedef struct mt_call_tree mt_call_tree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mt_call_tree, mt_call_tree_free)

/* Of the stacks that end at this node. */
static inline const struct mt_tally *mt_call_tree_self(const struct mt_call_tree *tree, uint32_t node)
{
    return &g_array_index(tree->selves, struct mt_tally, tree->nodes[node].self);
}

static inline const char *mt_call_tree_text(const struct mt_call_tree *tree, uint32_t node)
{
    return mt_labels_get(tree->names, tree->nodes[node].name)->text;
}

enum mt_call_tree_order { MT_ORDER_NAME, MT_ORDER_TOTAL };
void mt_call_tree_sort(struct mt_call_tree *tree, enum mt_call_tree_order order);

/* Visits all but the root, depth first. A node for which `enter` is false gets no visit of its children and
 * no `leave`. */
void mt_call_tree_walk(const struct mt_call_tree *tree, bool (*enter)(uint32_t node, void *context),
                       void (*leave)(uint32_t node, void *context), void *context);

/* For building derived trees, which borrow the names of their source. */
struct mt_call_tree *mt_call_tree_new_like(const struct mt_call_tree *source);
uint32_t mt_call_tree_append(struct mt_call_tree *tree, uint32_t parent, uint32_t name,
                             const struct mt_frame *frame);
struct mt_tally *mt_call_tree_edit_self(struct mt_call_tree *tree, uint32_t node);
