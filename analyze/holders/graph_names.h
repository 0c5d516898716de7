/* graph_names.h: what the program's own files say about a heap graph: the variable that each root lies in,
 * and the type of each block for which there is evidence. Nothing is guessed. */
#pragma once

#include "holders/name_tables.h"
#include "symbols/symbols.h"
#include "trace/heap_graph.h"

/* The graph must have its offsets. Embedded names are used unless the files here know more. */
void mt_graph_names_find(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                         const struct mt_snapshot *snapshot, struct mt_symbols *symbols);
void mt_graph_names_clear(struct mt_graph_names *names);
