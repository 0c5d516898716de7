/* graph_names_roots.h: groups the pointers in a program's data by variable and field, and names the groups.
 */
#pragma once

#include "holders/name_tables.h"
#include "symbols/symbols.h"
#include "symbols/type.h"
#include "trace/heap_graph.h"

/* Where a root lies. */
struct mt_root_place {
    const struct mt_type *type; /* of its variable, or NULL */
    uint64_t offset;
};

/* Fills in the roots' variables. Returns the place of each root, the caller's to g_free(). */
struct mt_root_place *mt_graph_names_find_roots(struct mt_graph_names *names,
                                                const struct mt_heap_graph *graph,
                                                struct mt_symbols *symbols);
