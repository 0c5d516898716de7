/* paths.h: folds a tree of blocks into short paths of holders, which are stacks like any other.
 * A block's kind is its type, or else the function that allocated it.
 * - A block of the same structure as its holder stands beside that holder, so a list or tree is one step.
 * - A block of a structure further up ends its path, and what it holds stands beside it. So a block is always
 *   under the first step of each structure that holds it, and the totals of those steps are whole. */
#pragma once

#include "holders/structures.h"
#include "stacks/prefix_tree.h"

struct mt_paths_input {
    const struct mt_heap_graph *graph;
    const struct mt_graph_names *names;
    const struct mt_ranked_roots *roots;
    const uint32_t *functions; /* by origin: a frame's number, or 0 if it was not recorded */
    struct mt_frame_table *frames;
    struct mt_prefix_tree *stacks; /* gets the paths */
};

struct mt_paths {
    struct mt_paths_input input;
    struct mt_structures structures;
    GArray *labels, *steps;                    /* see paths.c */
    struct mt_map label_indexes, kinds, moves; /* likewise */
    struct mt_map step_indexes;
};

void mt_paths_init(struct mt_paths *paths, const struct mt_paths_input *input);
void mt_paths_clear(struct mt_paths *paths);

/* Returns, by vertex, the node of its path in `stacks`. For g_free(). */
uint32_t *mt_paths_follow(struct mt_paths *paths, const struct mt_holder_tree *tree);
