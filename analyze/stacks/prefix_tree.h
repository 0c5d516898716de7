/* prefix_tree.h: stacks under construction, in which equal stacks are one node. Node 0 is the root. */
#pragma once

#include "stacks/frame_table.h"

struct mt_prefix_node {
    uint32_t parent, frame;
    uint32_t first_child; /* most nodes have no other, and so need no place in the map */
    uint32_t depth : 29;  /* the frames on the way here that are neither inlined nor machinery */
    uint32_t matches : 3; /* of any frame on the way here */
};

struct mt_prefix_tree {
    const struct mt_frame_table *frames;
    struct mt_prefix_node *nodes;
    uint32_t count, capacity;
    struct mt_map later_children;
};

void mt_prefix_tree_init(struct mt_prefix_tree *tree, const struct mt_frame_table *frames);
void mt_prefix_tree_clear(struct mt_prefix_tree *tree);

/* Finds or adds a node. */
uint32_t mt_prefix_tree_child(struct mt_prefix_tree *tree, uint32_t parent, uint32_t frame);

/* Turns the tree into its nodes in use, as a profile holds them, and renumbers the rows to match. The tree
 * is left cleared. */
struct mt_node *mt_prefix_tree_export(struct mt_prefix_tree *tree, GArray *rows, enum mt_stack_style style,
                                      size_t *count);
