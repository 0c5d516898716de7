/* simplify.h: derives simplified stacks from raw ones. Rows only move, so no total changes. */
#pragma once

#include "stacks/prefix_tree.h"

/* Sets each row's simplified node, which is never the root, from its raw one. */
void mt_simplify_rows(struct mt_frame_table *frames, const struct mt_prefix_tree *raw,
                      struct mt_prefix_tree *simplified, GArray *rows);
