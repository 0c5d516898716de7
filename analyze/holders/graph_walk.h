/* graph_walk.h: numbers the roots and blocks of a heap graph in the order of a depth-first walk, and lists
 * what points to each. Vertex 0 stands above all roots. Pointers between tiers are left out. */
#pragma once

#include "holders/ranked_roots.h"

#define MT_VERTEX_ROOT UINT32_C(0x80000000)
#define MT_TARGET_IS_CHILD UINT32_C(0x80000000)

/* Pointers lead all over a large heap, so loops over them prefetch this many turns ahead. */
enum { MT_PREFETCH_TURNS = 16 };

/* A tree over roots and blocks, in which a parent precedes its children. Vertex 0 is neither. */
struct mt_holder_tree {
    uint32_t count;
    uint32_t *items; /* by vertex: a block, or MT_VERTEX_ROOT plus a root's index */
    uint32_t *parents;
};

/* The block to prefetch in a loop over the vertices, or 0. */
static inline uint32_t mt_holder_tree_block_ahead(const struct mt_holder_tree *tree, uint32_t vertex)
{
    uint32_t item = vertex + MT_PREFETCH_TURNS < tree->count ? tree->items[vertex + MT_PREFETCH_TURNS] : 0;
    return item < MT_VERTEX_ROOT ? item : 0;
}

struct mt_root_edge {
    uint32_t root, target; /* vertices */
};

struct mt_graph_walk {
    struct mt_holder_tree tree; /* it has every block */
    uint32_t block_count, pointer_count;
    uint32_t *vertices; /* by block */
    GArray *root_edges; /* struct mt_root_edge, by root */

    /* As in the graph, but a target is a vertex, perhaps with MT_TARGET_IS_CHILD, or 0 if it is left out */
    uint32_t *first_pointer, *targets;

    /* Vertex v is pointed to by its parent, and by the sources from first_source[v] up to first_source[v + 1]
     */
    uint32_t *first_source, *sources;
};

/* Takes the graph's pointers. */
void mt_graph_walk_make(struct mt_graph_walk *walk, struct mt_heap_graph *graph,
                        const struct mt_ranked_roots *roots);
void mt_graph_walk_clear(struct mt_graph_walk *walk);

/* Zeroed, for g_free(). */
uint32_t *mt_graph_walk_column(size_t count);
