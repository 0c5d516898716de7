#include "holders/walk.h"

#include "base/huge_pages.h"

/* In place of a vertex: a leaked block, which no earlier tier may take. */
#define BARRED UINT32_MAX

struct walker {
    struct mt_walk *walk;
    const struct mt_heap_graph *graph;
    uint32_t *next_pointers; /* by vertex. With the parents, this stands in for a stack */
    uint32_t root;           /* the vertex of the one being walked */
    uint32_t outermost;      /* that of its thread's first frame, or the same */
};

uint32_t *mt_walk_column(size_t count)
{
    return mt_huge_pages_for(g_new0(uint32_t, count + 1));
}

static uint32_t add_vertex(struct mt_holder_tree *tree, uint32_t item, uint32_t parent)
{
    tree->items[tree->count] = item;
    tree->parents[tree->count] = parent;
    return tree->count++;
}

static uint32_t enter(struct walker *walker, uint32_t block, uint32_t parent)
{
    uint32_t vertex = walker->walk->vertices[block] = add_vertex(&walker->walk->tree, block, parent);
    walker->next_pointers[vertex] = walker->graph->first_pointer[block];
    return vertex;
}

static void descend(struct walker *walker, uint32_t block)
{
    const struct mt_walk *walk = walker->walk;
    const struct mt_heap_graph *graph = walker->graph;
    for (uint32_t at = enter(walker, block, walker->root); at != walker->root;) {
        uint32_t next = walker->next_pointers[at], end = graph->first_pointer[walk->tree.items[at] + 1];
        while (next < end && walk->vertices[graph->targets[next]])
            next++;
        walker->next_pointers[at] = next + 1;
        at = next < end ? enter(walker, graph->targets[next], at) : walk->tree.parents[at];
    }
}

static void point_from_root(struct walker *walker, uint32_t block, uint32_t tier_start)
{
    struct mt_walk *walk = walker->walk;
    if (!walk->vertices[block])
        descend(walker, block);
    struct mt_root_edge edge = {walker->root, walk->vertices[block]};
    bool is_outer_frames = edge.target > walker->outermost && edge.target < walker->root;
    if (edge.target != BARRED && edge.target >= tier_start && !is_outer_frames)
        g_array_append_val(walk->root_edges, edge);
}

/* Gives the root all the blocks that are left: first those that begin a chain, and then the cycles. */
static void adopt_the_rest(struct walker *walker)
{
    const struct mt_heap_graph *graph = walker->graph;
    const uint32_t *vertices = walker->walk->vertices;
    g_autofree bool *is_pointed_to = g_new0(bool, graph->block_count + 1);
    for (uint32_t block = 0; block < graph->block_count; block++)
        for (uint32_t i = graph->first_pointer[block];
             !vertices[block] && i < graph->first_pointer[block + 1]; i++)
            is_pointed_to[graph->targets[i]] = true;
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (!vertices[block] && (!is_pointed_to[block] ||
                                 (graph->blocks[block].flags & MT_BLOCK_VERDICT_MASK) == MT_VERDICT_DIRECT))
            point_from_root(walker, block, 0);
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (!vertices[block])
            point_from_root(walker, block, 0);
}

static void mark_leaked(struct walker *walker, uint32_t mark)
{
    for (uint32_t block = 0; block < walker->graph->block_count; block++)
        if (walker->graph->blocks[block].flags & MT_BLOCK_VERDICT_MASK)
            walker->walk->vertices[block] = mark;
}

static void walk_root(struct walker *walker, const struct mt_roots *roots, uint32_t index)
{
    struct mt_walk *walk = walker->walk;
    const struct mt_root *root = mt_roots_at(roots, index);
    /* An inner frame hangs below its caller, which thus dominates whatever both reach. */
    walker->root = add_vertex(&walk->tree, MT_VERTEX_ROOT + index, root->is_inner_frame ? walker->root : 0);
    walker->outermost = root->is_inner_frame ? walker->outermost : walker->root;
    uint32_t tier_start = root->tier ? walk->tier_ends[root->tier - 1] : 0;
    for (uint32_t i = 0; i < root->target_count; i++)
        point_from_root(walker, g_array_index(roots->targets, uint32_t, root->first_target + i), tier_start);
    if (root->tier == MT_TIER_LEAKED)
        mark_leaked(walker, 0);
    if (root->tier >= MT_TIER_UNREACHED)
        adopt_the_rest(walker);
    for (enum mt_tier tier = root->tier; tier < MT_TIER_COUNT; tier++)
        walk->tier_ends[tier] = walk->tree.count;
}

/* Counts a source if there is no room for them yet. Else stores it, filling each list from its end. */
static void note_source(struct mt_walk *walk, uint32_t source, uint32_t target)
{
    if (walk->sources)
        walk->sources[--walk->first_source[target]] = source;
    else
        walk->first_source[target]++;
}

static void note_sources(struct mt_walk *walk, const struct mt_heap_graph *graph)
{
    for (guint i = 0; i < walk->root_edges->len; i++) {
        struct mt_root_edge edge = g_array_index(walk->root_edges, struct mt_root_edge, i);
        note_source(walk, edge.root, edge.target);
    }
    for (uint32_t block = 0; block < graph->block_count; block++) {
        uint32_t source = walk->vertices[block];
        enum mt_tier tier = mt_walk_tier(walk, source);
        uint32_t start = tier ? walk->tier_ends[tier - 1] : 0, end = walk->tier_ends[tier];
        for (uint32_t i = graph->first_pointer[block]; i < graph->first_pointer[block + 1]; i++) {
            uint32_t target = walk->vertices[graph->targets[i]];
            if (target >= start && target < end)
                note_source(walk, source, target);
        }
    }
}

static void list_sources(struct mt_walk *walk, const struct mt_heap_graph *graph)
{
    walk->first_source = mt_walk_column(walk->tree.count);
    note_sources(walk, graph);
    for (uint32_t vertex = 1; vertex <= walk->tree.count; vertex++)
        walk->first_source[vertex] += walk->first_source[vertex - 1];
    walk->sources = mt_walk_column(walk->first_source[walk->tree.count]);
    note_sources(walk, graph);
}

void mt_walk_make(struct mt_walk *walk, const struct mt_heap_graph *graph, const struct mt_roots *roots)
{
    size_t count = (size_t)1 + roots->list->len + graph->block_count;
    *walk = (struct mt_walk){.tree = {1, mt_walk_column(count), mt_walk_column(count)},
                             .vertices = mt_walk_column(graph->block_count),
                             .root_edges = g_array_new(FALSE, FALSE, sizeof(struct mt_root_edge))};
    struct walker walker = {walk, graph, .next_pointers = mt_walk_column(count)};
    mark_leaked(&walker, BARRED);
    for (guint i = 0; i < roots->list->len; i++)
        walk_root(&walker, roots, i);
    g_free(walker.next_pointers);
    list_sources(walk, graph);
}

void mt_walk_clear(struct mt_walk *walk)
{
    g_free(walk->tree.items);
    g_free(walk->tree.parents);
    g_free(walk->vertices);
    g_free(walk->first_source);
    g_free(walk->sources);
    g_clear_pointer(&walk->root_edges, g_array_unref);
    *walk = (struct mt_walk){0};
}
