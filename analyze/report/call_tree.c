#include "report/call_tree.h"

#include "symbols/interpreted.h"
#include <string.h>

/* Finds a node by parent and name. Open addressing over node numbers: this runs once for each of millions of
 * nodes, and is sized beforehand. */
struct child_index {
    uint32_t *slots;
    unsigned bits;
};

static struct mt_call_tree *new_tree(const struct mt_report *report, struct mt_labels *names)
{
    struct mt_call_tree *tree = g_new(struct mt_call_tree, 1);
    *tree = (struct mt_call_tree){.report = report,
                                  .names = names,
                                  .nodes = g_new0(struct mt_call_node, 1),
                                  .count = 1,
                                  .capacity = 1,
                                  .selves = g_array_new(FALSE, TRUE, sizeof(struct mt_tally))};
    g_array_set_size(tree->selves, 1); /* the zero that nodes with no self share */
    return tree;
}

struct mt_call_tree *mt_call_tree_new_like(const struct mt_call_tree *source)
{
    return new_tree(source->report, source->names);
}

void mt_call_tree_free(struct mt_call_tree *tree)
{
    if (tree->owns_names)
        mt_labels_free(tree->names);
    g_array_unref(tree->selves);
    g_free(tree->nodes);
    g_free(tree);
}

uint32_t mt_call_tree_append(struct mt_call_tree *tree, uint32_t parent, uint32_t name,
                             const struct mt_frame *frame)
{
    if (tree->count == tree->capacity) {
        tree->capacity *= 2;
        tree->nodes = g_renew(struct mt_call_node, tree->nodes, tree->capacity);
    }
    tree->nodes[tree->count] = (struct mt_call_node){
        .parent = parent, .next_sibling = tree->nodes[parent].first_child, .name = name, .frame = frame};
    tree->nodes[parent].first_child = tree->count;
    return tree->count++;
}

struct mt_tally *mt_call_tree_edit_self(struct mt_call_tree *tree, uint32_t node)
{
    if (!tree->nodes[node].self) {
        tree->nodes[node].self = tree->selves->len;
        g_array_set_size(tree->selves, tree->selves->len + 1);
    }
    return &g_array_index(tree->selves, struct mt_tally, tree->nodes[node].self);
}

static uint32_t find_child(struct mt_call_tree *tree, struct child_index *index, uint32_t parent,
                           const struct mt_frame *frame)
{
    uint32_t name = mt_labels_id(tree->names, frame);
    size_t mask = ((size_t)1 << index->bits) - 1;
    size_t at = ((uint64_t)parent << 32 | name) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - index->bits);
    for (; index->slots[at]; at = (at + 1) & mask) {
        const struct mt_call_node *node = &tree->nodes[index->slots[at]];
        if (node->parent == parent && node->name == name)
            return index->slots[at];
    }
    return index->slots[at] = mt_call_tree_append(tree, parent, name, frame);
}

static void add_profile(struct mt_call_tree *tree, struct child_index *index, bool is_base, bool has_classes)
{
    const struct mt_report *report = tree->report;
    const struct mt_profile *profile = is_base ? report->base : report->profile;
    const struct mt_node *nodes = profile->nodes[report->stacks];
    size_t count = profile->node_count[report->stacks];

    /* First 1 for each node that this metric reaches, then its place in the tree. */
    g_autofree uint32_t *places = g_new0(uint32_t, count + 1);
    for (size_t i = 0; i < profile->row_count; i++)
        if (mt_tally_row(profile, i, report->metric))
            for (uint32_t at = profile->rows[i].node[report->stacks]; at && !places[at];
                 at = nodes[at].parent)
                places[at] = 1;
    for (size_t i = 1; i < count; i++)
        if (places[i] && !has_classes && nodes[i].parent && mt_frame_is_class(nodes[i].frame))
            places[i] = places[nodes[i].parent];
        else if (places[i])
            places[i] = find_child(tree, index, places[nodes[i].parent], nodes[i].frame);

    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_amount *amount = mt_tally_row(profile, i, report->metric);
        if (!amount)
            continue;
        uint32_t place = places[profile->rows[i].node[report->stacks]];
        struct mt_tally *self =
            mt_call_tree_edit_self(tree, place ? place : find_child(tree, index, 0, NULL));
        mt_amount_add(is_base ? &self->base : &self->now, amount);
    }
}

static struct mt_call_tree *build(const struct mt_report *report, enum mt_label_key label_key,
                                  bool has_classes)
{
    struct mt_call_tree *tree = new_tree(report, mt_labels_new(report, label_key));
    tree->owns_names = true;
    size_t most = report->profile->node_count[report->stacks] + 2;
    if (report->base)
        most += report->base->node_count[report->stacks];
    struct child_index index = {.bits = g_bit_storage(most + most / 2)};
    index.slots = g_new0(uint32_t, (size_t)1 << index.bits);
    add_profile(tree, &index, false, has_classes);
    if (report->base)
        add_profile(tree, &index, true, has_classes);
    g_free(index.slots);

    for (uint32_t i = tree->count - 1; i > 0; i--) {
        mt_tally_add(&tree->nodes[i].total, mt_call_tree_self(tree, i));
        mt_tally_add(&tree->nodes[tree->nodes[i].parent].total, &tree->nodes[i].total);
    }
    return tree;
}

struct mt_call_tree *mt_call_tree_build(const struct mt_report *report, enum mt_label_key label_key)
{
    return build(report, label_key, true);
}

struct mt_call_tree *mt_call_tree_build_for_source(const struct mt_report *report)
{
    return build(report, MT_BY_LINE, false);
}

static int by_name(const void *a, const void *b, void *tree)
{
    return strcmp(mt_call_tree_text(tree, *(const uint32_t *)a),
                  mt_call_tree_text(tree, *(const uint32_t *)b));
}

static int by_total(const void *a, const void *b, void *context)
{
    const struct mt_call_tree *tree = context;
    int order = mt_tally_compare(tree->report, &tree->nodes[*(const uint32_t *)a].total,
                                 &tree->nodes[*(const uint32_t *)b].total);
    return order ? order : by_name(a, b, context);
}

void mt_call_tree_sort(struct mt_call_tree *tree, enum mt_call_tree_order order)
{
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < tree->count; i++) {
        uint32_t *link = &tree->nodes[i].first_child;
        if (!*link || !tree->nodes[*link].next_sibling)
            continue;
        g_array_set_size(children, 0);
        for (uint32_t child = *link; child; child = tree->nodes[child].next_sibling)
            g_array_append_val(children, child);
        g_array_sort_with_data(children, order == MT_ORDER_NAME ? by_name : by_total, tree);
        for (guint k = 0; k < children->len; k++) {
            *link = g_array_index(children, uint32_t, k);
            link = &tree->nodes[*link].next_sibling;
        }
        *link = 0;
    }
}

void mt_call_tree_walk(const struct mt_call_tree *tree, bool (*enter)(uint32_t node, void *context),
                       void (*leave)(uint32_t node, void *context), void *context)
{
    const struct mt_call_node *nodes = tree->nodes;
    for (uint32_t at = nodes[0].first_child; at;) {
        if (enter(at, context)) {
            if (nodes[at].first_child) {
                at = nodes[at].first_child;
                continue;
            }
            leave(at, context);
        }
        while (!nodes[at].next_sibling && nodes[at].parent) {
            at = nodes[at].parent;
            leave(at, context);
        }
        at = nodes[at].next_sibling;
    }
}
