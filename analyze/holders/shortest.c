/* shortest.c: one breadth-first search for each root, over only the blocks that lead to a wanted one. */
#include "holders/shortest.h"

/* How many blocks and pointers may be visited over again, for roots that share them */
enum { BASE_REPEATS = 32 << 20, REPEATS_PER_BLOCK = 4 };

/* In `visits`. Higher numbers are the last search that came by. */
enum { LEADS_NOWHERE, UNVISITED };

struct search {
    const struct mt_graph_walk *walk;
    struct mt_holder_tree tree; /* also the queue */
    uint32_t *visits;           /* by vertex of the walk */
    uint32_t number;            /* one for all the frames of a thread */
    uint32_t next_root;
    int64_t repeats_left;
    bool may_repeat, is_whole;
};

static void mark(struct search *search, uint32_t vertex)
{
    if (vertex && search->visits[vertex] == LEADS_NOWHERE) {
        search->visits[vertex] = UNVISITED;
        search->tree.items[search->tree.count++] = vertex;
    }
}

static void mark_ways(struct search *search, const bool *is_wanted)
{
    const struct mt_graph_walk *walk = search->walk;
    for (uint32_t block = 0; block < walk->block_count; block++)
        if (is_wanted[block])
            mark(search, walk->vertices[block]);
    for (uint32_t done = 0; done < search->tree.count; done++) {
        uint32_t vertex = search->tree.items[done];
        mark(search, walk->tree.parents[vertex]);
        for (uint32_t i = walk->first_source[vertex]; i < walk->first_source[vertex + 1]; i++)
            mark(search, walk->sources[i]);
    }
}

static void visit(struct search *search, uint32_t vertex, uint32_t parent)
{
    const struct mt_graph_walk *walk = search->walk;
    uint32_t last = search->visits[vertex];
    if (last == LEADS_NOWHERE || last == search->number)
        return;
    uint32_t block = walk->tree.items[vertex];
    if (last != UNVISITED) {
        search->is_whole &= search->may_repeat;
        if (!search->may_repeat)
            return;
        search->repeats_left -= 1 + walk->first_pointer[block + 1] - walk->first_pointer[block];
    }
    search->visits[vertex] = search->number;
    search->tree.items[search->tree.count] = block;
    search->tree.parents[search->tree.count++] = parent;
}

/* Takes the edges of one root, and returns the first of the next. */
static guint search_from(struct search *search, const struct mt_ranked_roots *roots, guint first)
{
    const struct mt_graph_walk *walk = search->walk;
    const struct mt_root_edge *edges = (const struct mt_root_edge *)walk->root_edges->data;
    struct mt_holder_tree *tree = &search->tree;
    tree->count = 2;
    tree->items[1] = walk->tree.items[edges[first].root];
    for (; search->next_root <= tree->items[1] - MT_VERTEX_ROOT; search->next_root++)
        search->number += !mt_ranked_roots_at(roots, search->next_root)->is_inner_frame;
    search->may_repeat = search->repeats_left > 0;
    guint next = first;
    for (; next < walk->root_edges->len && edges[next].root == edges[first].root; next++)
        visit(search, edges[next].target, 1);
    const uint32_t *first_pointer = walk->first_pointer;
    for (uint32_t at = 2; at < tree->count; at++)
        for (uint32_t i = first_pointer[tree->items[at]]; i < first_pointer[tree->items[at] + 1]; i++)
            visit(search, walk->targets[i] & ~MT_TARGET_IS_CHILD, at);
    return next;
}

bool mt_shortest_find(const struct mt_graph_walk *walk, const struct mt_ranked_roots *roots,
                      const bool *is_wanted, mt_shortest_fn *take, void *context)
{
    uint32_t count = walk->tree.count;
    g_autofree uint32_t *items = mt_graph_walk_column(count), *parents = mt_graph_walk_column(count);
    g_autofree uint32_t *visits = mt_graph_walk_column(count);
    struct search search = {
        .walk = walk,
        .tree = {0, items, parents},
        .visits = visits,
        .number = UNVISITED,
        .repeats_left = BASE_REPEATS + REPEATS_PER_BLOCK * ((int64_t)count + walk->pointer_count),
        .is_whole = true,
    };
    mark_ways(&search, is_wanted);
    for (guint edge = 0; edge < walk->root_edges->len;) {
        edge = search_from(&search, roots, edge);
        if (search.tree.count > 2)
            take(&search.tree, context);
    }
    return search.is_whole;
}
