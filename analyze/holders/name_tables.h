/* name_tables.h: the names of a heap graph's roots and blocks, as graph_names.h finds them. */
#pragma once

#include "symbols/frame.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mt_block_type {
    /* Short, as its user would say it. A container's node or array goes by its element, and a block of
     * make_shared by its object. NULL if it is unknown, or for plumbing. */
    const char *name;

    /* It only serves the container that holds it, as a hash table's buckets do, and is no step in a path. */
    bool is_plumbing;
};

struct mt_graph_names {
    uint32_t *block_types; /* by block: an index in `types` */
    GArray *types;         /* struct mt_block_type, each once. The first is unknown, and no plumbing */

    /* By root: an index in `variables` for data and thread-local data, else 0. A variable is a whole one, or
     * one field of the user's own struct, never a single word. All threads' copies of one have the same
     * index. */
    uint32_t *root_variables;
    GPtrArray *variables; /* their names, such as "bus.listeners"; the first is NULL. Two may be equal */
    GStringChunk *strings;

    bool *is_weak; /* by pointer, and then by root: see weak_pointers.h */

    /* By module: what its names came from. MT_MODULE_UNREAD if it has no root and no vtable. */
    enum mt_module_state *sources;
    bool are_embedded;
};
