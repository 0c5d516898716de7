/* folded.h: collapsed stacks, one a line, root first. */
#pragma once

#include "report/tree.h"

/* Follows the tree's order. With a base a line has two counts, before and after; `forward` swaps them. */
void mt_folded_print(const struct mt_tree *tree, bool forward, FILE *out);
