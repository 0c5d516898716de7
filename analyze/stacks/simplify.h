/* simplify.h: derives simplified stacks from raw ones. Rows only move, so no total changes. */
#pragma once

#include "stacks/prefix_tree.h"

/* What a raw stack has become. It starts zeroed. */
struct mt_simplified_stack {
    uint32_t node : 28;
    uint32_t in_interpreter : 1;
    uint32_t in_libc : 1;
    uint32_t in_main : 1;
    uint32_t has_code : 1; /* it holds more than markers */
    uint32_t caller : 31;  /* the node, without the found wrappers at its inner end */
    uint32_t in_script : 1;
};

/* Takes in the next frame inwards. `tree` is that of the simplified stacks. */
struct mt_simplified_stack mt_simplify_step(struct mt_frame_table *frames, struct mt_prefix_tree *tree,
                                            struct mt_simplified_stack stack, uint32_t raw_frame);

/* The simplified node of a stack whose innermost frame has been taken in. */
uint32_t mt_simplify_finish(struct mt_frame_table *frames, struct mt_prefix_tree *simplified,
                            struct mt_simplified_stack stack, uint32_t raw_frame);

/* Gives each row that lacks one a simplified node, which is never the root. A path of holders stays as it
 * is. */
void mt_simplify_rows(struct mt_frame_table *frames, const struct mt_prefix_tree *raw,
                      struct mt_prefix_tree *simplified, GArray *rows);

/* Replaces each raw node but 0 with the number of a frame: its simplified stack's innermost outside libc. */
void mt_simplify_to_callers(struct mt_frame_table *frames, const struct mt_prefix_tree *raw, uint32_t *nodes,
                            size_t count);
