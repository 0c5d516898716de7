/* svg.h: a self-contained flamegraph or icicle. */
#pragma once

#include "report/tree.h"

/* Draws a tree that is sorted by name. The report gives `icicle` and `forward`. */
void mt_svg_print(const struct mt_tree *tree, FILE *out);
