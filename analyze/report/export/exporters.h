/* exporters.h: the formats that other tools read, and the SVG flamegraph. Each is one file in this folder. */
#pragma once

#include "report/call_tree.h"

mt_write_fn mt_write_json, mt_write_folded, mt_write_svg, mt_write_pprof, mt_write_firefox,
    mt_write_callgrind, mt_write_dot;
mt_ask_fn mt_ask_pprof, mt_ask_firefox;

/* For a caller that writes several files from one tree. */

/* Draws a tree that is sorted by name. The report gives `icicle` and `forward`. */
void mt_svg_print(const struct mt_call_tree *tree, FILE *out);

/* Follows the tree's order. With a base a line has two counts, before and after; `forward` swaps them. */
void mt_folded_print(const struct mt_call_tree *tree, bool forward, FILE *out);
