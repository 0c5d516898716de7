/* dominators.c: the simple form of Lengauer and Tarjan's algorithm ("A fast algorithm for finding dominators
 * in a flowgraph", 1979). Vertices are in depth-first order already, and are linked from the last to the
 * first, so a vertex is in the forest exactly if its number is high enough. */
#include "holders/dominators.h"

struct forest_vertex {
    uint32_t ancestor;
    uint32_t semi;              /* its semidominator */
    uint32_t least, least_semi; /* of the vertices from here up to, but without, `ancestor` */
};

/* Shortens the way up from a linked vertex, and returns the vertex on it with the least semidominator. */
static const struct forest_vertex *evaluate(struct forest_vertex *forest, uint32_t vertex,
                                            uint32_t first_linked)
{
    /* On the way up the links are turned round, to lead back down. */
    uint32_t below = 0, at = vertex;
    while (forest[at].ancestor >= first_linked) {
        uint32_t above = forest[at].ancestor;
        forest[at].ancestor = below;
        below = at;
        at = above;
    }
    while (below) {
        struct forest_vertex *lower = &forest[below];
        uint32_t next = lower->ancestor;
        lower->ancestor = forest[at].ancestor;
        if (forest[at].least_semi < lower->least_semi) {
            lower->least = forest[at].least;
            lower->least_semi = forest[at].least_semi;
        }
        at = below;
        below = next;
    }
    return &forest[vertex];
}

static uint32_t semidominator(struct forest_vertex *forest, const struct mt_graph_walk *walk, uint32_t vertex)
{
    uint32_t semi = walk->tree.parents[vertex];
    for (uint32_t i = walk->first_source[vertex]; i < walk->first_source[vertex + 1]; i++) {
        if (i >= MT_PREFETCH_TURNS + MT_PREFETCH_TURNS) {
            __builtin_prefetch(&forest[walk->sources[i - MT_PREFETCH_TURNS - MT_PREFETCH_TURNS]]);
            __builtin_prefetch(&forest[forest[walk->sources[i - MT_PREFETCH_TURNS]].ancestor]);
        }
        uint32_t source = walk->sources[i];
        uint32_t candidate = source <= vertex ? source : evaluate(forest, source, vertex + 1)->least_semi;
        semi = MIN(semi, candidate);
    }
    return semi;
}

void mt_dominators_find(struct mt_graph_walk *walk)
{
    g_clear_pointer(&walk->vertices, g_free);
    g_clear_pointer(&walk->first_pointer, g_free);
    g_clear_pointer(&walk->targets, g_free);
    uint32_t count = walk->tree.count, *dominators = walk->tree.parents;
    g_autofree struct forest_vertex *forest =
        (void *)mt_graph_walk_column(count * (sizeof *forest / sizeof(uint32_t)));
    /* By semidominator, a list of the vertices that wait for it. Their places in `dominators` link them. */
    g_autofree uint32_t *waiting = mt_graph_walk_column(count);
    for (uint32_t vertex = count; vertex-- > 0;) {
        for (uint32_t at = waiting[vertex], next; at; at = next) {
            const struct forest_vertex *found = evaluate(forest, at, vertex + 1);
            next = dominators[at];
            dominators[at] = found->least_semi < vertex ? found->least : vertex;
        }
        uint32_t parent = walk->tree.parents[vertex], semi = semidominator(forest, walk, vertex);
        forest[vertex] = (struct forest_vertex){parent, semi, vertex, semi};
        if (semi != parent) {
            dominators[vertex] = waiting[semi];
            waiting[semi] = vertex;
        }
    }
    for (uint32_t vertex = 1; vertex < count; vertex++)
        if (dominators[vertex] != forest[vertex].semi)
            dominators[vertex] = dominators[dominators[vertex]];
    g_clear_pointer(&walk->first_source, g_free);
    g_clear_pointer(&walk->sources, g_free);
}
