/* weak_pointers.h: a *weak* pointer is one that its type shows to own nothing: the end of a vector, which
 * over an allocator without headers is the start of the next block; one in a vector's unused part; a
 * weak_ptr. It counts only where no other kind leads to its target. */
#pragma once

#include "holders/name_tables.h"
#include "trace/heap_graph.h"

/* Removes those that do not count from the graph, which must have no offsets, and from the names' roots. */
void mt_weak_pointers_drop(struct mt_heap_graph *graph, struct mt_graph_names *names);
