/* type_spread.h: carries types from variables and vtables along the graph's pointers. */
#pragma once

#include "holders/graph_names_roots.h"

/* Fills in the blocks' types. `places` are by root. */
void mt_types_spread(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                     struct mt_symbols *symbols, const struct mt_root_place *places);
