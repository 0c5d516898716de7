#include "holders/graph_walk.h"

#include "base/huge_pages.h"

/* In place of a vertex: a leaked block, which no earlier tier may take. */
#define BARRED UINT32_MAX

struct walker {
    struct mt_graph_walk *walk;
    const struct mt_graph_block *blocks;
    uint32_t *next_pointers; /* by vertex. With the parents, this stands in for a stack */
    uint32_t root;           /* the vertex of the one being walked */
    uint32_t outermost;      /* that of its thread's first frame, or the same */
    uint32_t tier_start;
};

uint32_t *mt_graph_walk_column(size_t count)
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
    struct mt_graph_walk *walk = walker->walk;
    uint32_t first = walk->first_pointer[block], end = walk->first_pointer[block + 1];
    for (uint32_t i = first; i < MIN(end, first + MT_PREFETCH_TURNS); i++) {
        __builtin_prefetch(&walk->vertices[walk->targets[i]]);
        __builtin_prefetch(&walk->first_pointer[walk->targets[i]]);
    }
    uint32_t vertex = walk->vertices[block] = add_vertex(&walk->tree, block, parent);
    walker->next_pointers[vertex] = first;
    return vertex;
}

/* The way back up a long chain goes through the vertices just before this one. */
static uint32_t leave(const struct walker *walker, uint32_t vertex)
{
    const struct mt_graph_walk *walk = walker->walk;
    if (vertex > walker->root + MT_PREFETCH_TURNS) {
        __builtin_prefetch(&walk->first_pointer[walk->tree.items[vertex - MT_PREFETCH_TURNS]]);
        __builtin_prefetch(&walk->targets[walker->next_pointers[vertex - MT_PREFETCH_TURNS]]);
    }
    return walk->tree.parents[vertex];
}

static bool is_in_tier(const struct walker *walker, uint32_t vertex)
{
    return vertex >= walker->tier_start && vertex != BARRED;
}

static void descend(struct walker *walker, uint32_t block)
{
    const struct mt_graph_walk *walk = walker->walk;
    for (uint32_t at = enter(walker, block, walker->root); at != walker->root;) {
        uint32_t next = walker->next_pointers[at], end = walk->first_pointer[walk->tree.items[at] + 1];
        for (uint32_t known; next < end && (known = walk->vertices[walk->targets[next]]); next++)
            walk->targets[next] = is_in_tier(walker, known) ? known : 0;
        if (next == end) {
            at = leave(walker, at);
            continue;
        }
        walker->next_pointers[at] = next + 1;
        at = enter(walker, walk->targets[next], at);
        walk->targets[next] = at | MT_TARGET_IS_CHILD;
    }
}

static void point_from_root(struct walker *walker, uint32_t block)
{
    struct mt_graph_walk *walk = walker->walk;
    if (!walk->vertices[block])
        descend(walker, block);
    struct mt_root_edge edge = {walker->root, walk->vertices[block]};
    bool is_outer_frames = edge.target > walker->outermost && edge.target < walker->root;
    if (is_in_tier(walker, edge.target) && !is_outer_frames)
        g_array_append_val(walk->root_edges, edge);
}

static unsigned verdict_of(const struct walker *walker, uint32_t block)
{
    return walker->blocks[block].flags & MT_BLOCK_VERDICT_MASK;
}

/* Gives the root all the blocks that are left: first those that begin a chain, and then the cycles. */
static void adopt_the_rest(struct walker *walker)
{
    const struct mt_graph_walk *walk = walker->walk;
    g_autofree bool *is_pointed_to = g_new0(bool, walk->block_count + 1);
    for (uint32_t block = 0; block < walk->block_count; block++)
        for (uint32_t i = walk->first_pointer[block];
             !walk->vertices[block] && i < walk->first_pointer[block + 1]; i++)
            is_pointed_to[walk->targets[i]] = true;
    for (uint32_t block = 0; block < walk->block_count; block++)
        if (!walk->vertices[block] &&
            (!is_pointed_to[block] || verdict_of(walker, block) == MT_VERDICT_DIRECT))
            point_from_root(walker, block);
    for (uint32_t block = 0; block < walk->block_count; block++)
        if (!walk->vertices[block])
            point_from_root(walker, block);
}

static void mark_leaked(struct walker *walker, uint32_t mark)
{
    for (uint32_t block = 0; block < walker->walk->block_count; block++)
        if (verdict_of(walker, block))
            walker->walk->vertices[block] = mark;
}

static void walk_root(struct walker *walker, const struct mt_ranked_roots *roots, uint32_t index)
{
    struct mt_graph_walk *walk = walker->walk;
    const struct mt_ranked_root *root = mt_ranked_roots_at(roots, index);
    /* An inner frame hangs below its caller, which thus dominates whatever both reach. */
    walker->root = add_vertex(&walk->tree, MT_VERTEX_ROOT + index, root->is_inner_frame ? walker->root : 0);
    walker->outermost = root->is_inner_frame ? walker->outermost : walker->root;
    if (index == 0 || root[-1].tier != root->tier)
        walker->tier_start = walker->root;
    for (uint32_t i = 0; i < root->target_count; i++)
        point_from_root(walker, g_array_index(roots->targets, uint32_t, root->first_target + i));
    if (root->tier == MT_TIER_LEAKED)
        mark_leaked(walker, 0);
    if (root->tier >= MT_TIER_UNREACHED)
        adopt_the_rest(walker);
}

/* The vertex that a pointer is a source of, or 0. */
static uint32_t sourced_by(const struct mt_graph_walk *walk, size_t pointer)
{
    return pointer < walk->pointer_count && walk->targets[pointer] < MT_TARGET_IS_CHILD
               ? walk->targets[pointer]
               : 0;
}

/* Leaves in `first_source` where each list ends. */
static void count_sources(struct mt_graph_walk *walk)
{
    for (guint i = 0; i < walk->root_edges->len; i++)
        walk->first_source[g_array_index(walk->root_edges, struct mt_root_edge, i).target]++;
    for (size_t i = 0; i < walk->pointer_count; i++) {
        __builtin_prefetch(&walk->first_source[sourced_by(walk, i + MT_PREFETCH_TURNS)]);
        walk->first_source[sourced_by(walk, i)]++;
    }
    walk->first_source[0] = 0;
    for (uint32_t vertex = 1; vertex <= walk->tree.count; vertex++)
        walk->first_source[vertex] += walk->first_source[vertex - 1];
}

static void list_sources(struct mt_graph_walk *walk)
{
    uint32_t *ends = walk->first_source = mt_graph_walk_column(walk->tree.count);
    count_sources(walk);
    walk->sources = mt_graph_walk_column(ends[walk->tree.count]);
    for (guint i = 0; i < walk->root_edges->len; i++) {
        struct mt_root_edge edge = g_array_index(walk->root_edges, struct mt_root_edge, i);
        walk->sources[--ends[edge.target]] = edge.root;
    }
    for (size_t i = 0, block = 0; i < walk->pointer_count; i++) {
        __builtin_prefetch(&ends[sourced_by(walk, i + MT_PREFETCH_TURNS + MT_PREFETCH_TURNS)]);
        __builtin_prefetch(&walk->sources[ends[sourced_by(walk, i + MT_PREFETCH_TURNS)]]);
        while (walk->first_pointer[block + 1] <= i)
            block++;
        if (sourced_by(walk, i))
            walk->sources[--ends[walk->targets[i]]] = walk->vertices[block];
    }
}

void mt_graph_walk_make(struct mt_graph_walk *walk, struct mt_heap_graph *graph,
                        const struct mt_ranked_roots *roots)
{
    size_t count = (size_t)1 + roots->list->len + graph->block_count;
    *walk = (struct mt_graph_walk){.tree = {1, mt_graph_walk_column(count), mt_graph_walk_column(count)},
                                   .vertices = mt_graph_walk_column(graph->block_count),
                                   .root_edges = g_array_new(FALSE, FALSE, sizeof(struct mt_root_edge)),
                                   .block_count = graph->block_count,
                                   .pointer_count = graph->pointer_count,
                                   .first_pointer = g_steal_pointer(&graph->first_pointer),
                                   .targets = g_steal_pointer(&graph->targets)};
    struct walker walker = {walk, graph->blocks, .next_pointers = mt_graph_walk_column(count)};
    mark_leaked(&walker, BARRED);
    for (guint i = 0; i < roots->list->len; i++)
        walk_root(&walker, roots, i);
    g_free(walker.next_pointers);
    list_sources(walk);
}

void mt_graph_walk_clear(struct mt_graph_walk *walk)
{
    g_free(walk->tree.items);
    g_free(walk->tree.parents);
    g_free(walk->vertices);
    g_free(walk->first_pointer);
    g_free(walk->targets);
    g_free(walk->first_source);
    g_free(walk->sources);
    g_clear_pointer(&walk->root_edges, g_array_unref);
    *walk = (struct mt_graph_walk){0};
}
