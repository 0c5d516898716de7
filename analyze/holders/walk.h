/* walk.h: numbers the roots and blocks of a heap graph in the order of a depth-first walk, and lists what
 * points to each. Vertex 0 stands above all roots. Pointers between tiers are left out. */
#pragma once

#include "holders/roots.h"

#define MT_VERTEX_ROOT UINT32_C(0x80000000)

/* A tree over roots and blocks, in which a parent precedes its children. Vertex 0 is neither. */
struct mt_holder_tree {
    uint32_t count;
    uint32_t *items; /* by vertex: a block, or MT_VERTEX_ROOT plus a root's index */
    uint32_t *parents;
};

struct mt_root_edge {
    uint32_t root, target; /* vertices */
};

struct mt_walk {
    struct mt_holder_tree tree; /* it has every block */
    uint32_t *vertices;         /* by block */
    uint32_t tier_ends[MT_TIER_COUNT];
    GArray *root_edges; /* struct mt_root_edge, by root */

    /* Vertex v is pointed to by the sources from first_source[v] up to first_source[v + 1] */
    uint32_t *first_source, *sources;
};

void mt_walk_make(struct mt_walk *walk, const struct mt_heap_graph *graph, const struct mt_roots *roots);
void mt_walk_clear(struct mt_walk *walk);

static inline enum mt_tier mt_walk_tier(const struct mt_walk *walk, uint32_t vertex)
{
    enum mt_tier tier = 0;
    while (vertex >= walk->tier_ends[tier])
        tier++;
    return tier;
}

/* Zeroed, for g_free(). */
uint32_t *mt_walk_column(size_t count);
