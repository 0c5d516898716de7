/* holder_lines.h: paths of holders, written on one line from the root: "bus.listeners > Session". */
#pragma once

#include "report/call_tree.h"
#include "report/text/terminal.h"

/* Adds the path to a node of a call tree of the metric held. Steps go by their types, where they have one. */
void mt_holder_lines_add_path(struct mt_terminal *terminal, const struct mt_call_tree *tree, uint32_t node);

/* Prints the titles over mt_terminal_figures() and a path. */
void mt_holder_lines_titles(struct mt_terminal *terminal, const char *text);
