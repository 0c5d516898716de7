/* simplify.h: derives simplified stacks from raw ones. Rows only move, so no total changes. */
#pragma once

#include "stacks/prefix_tree.h"

/* Sets each row's simplified node, which is never the root, from its raw one. A path of holders stays as it
 * is. */
void mt_simplify_rows(struct mt_frame_table *frames, const struct mt_prefix_tree *raw,
                      struct mt_prefix_tree *simplified, GArray *rows);

/* Replaces each raw node but 0 with the number of a frame: its simplified stack's innermost outside libc. */
void mt_simplify_to_callers(struct mt_frame_table *frames, const struct mt_prefix_tree *raw, uint32_t *nodes,
                            size_t count);
