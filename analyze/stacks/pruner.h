/* pruner.h: shortens stacks as they are first met, so that millions of them need not fit in memory.
 * It is shown some examples, and keeps every path of names that leads to one, raw or simplified. A stack that
 * leaves those paths goes on with MT_OTHER_LABEL and then its innermost frame. So a path that is kept has its
 * whole total, and a frame all that it allocates itself.
 * A recursion can have millions of stacks with the same names. Once a tree is full, callers lose their lines.
 */
#pragma once

#include "base/pair_map.h"
#include "stacks/stack_resolver.h"

struct mt_kept_paths {
    struct mt_prefix_tree *tree;
    struct mt_pair_map children; /* path and name to path */
    GArray *of_nodes;            /* uint32_t by node of the tree: its path, or 0 if that is not kept */
    GArray *lineless;            /* uint32_t by node: the same path without lines; 0 until asked for */
    uint32_t full_from;          /* the first node that may have no children of its own */
};

struct mt_pruner {
    struct mt_stack_resolver *stacks;
    struct mt_kept_paths paths[MT_STACK_STYLE_COUNT];
    GHashTable *labels; /* to their number */
    GArray *names;      /* uint32_t by frame: its label's number; 0 until asked for */
    struct mt_pruner_memo *memos;
    GArray *pending, *frames, *ancestors;
    uint32_t other_frame;
    bool has_examples; /* all of them */
    bool has_dropped_lines;
};

struct mt_pruned_stack {
    uint32_t node[MT_STACK_STYLE_COUNT];
    enum mt_entry entry;
    bool undefined;
};

/* The resolver must neither trim nor match frames, and no process may have generated code. */
void mt_pruner_init(struct mt_pruner *pruner, struct mt_stack_resolver *stacks);
void mt_pruner_clear(struct mt_pruner *pruner);

/* Until the examples are ended, each stack that is asked for is one, and stays whole. */
struct mt_pruned_stack mt_pruner_find(struct mt_pruner *pruner, const struct mt_image *image,
                                      uint32_t node_id);

/* Each tree is full after so many more nodes. */
void mt_pruner_end_examples(struct mt_pruner *pruner, uint32_t more_nodes);
