#include "holders/structures.h"

enum { LEAST_RUNS = 3 };

struct kind {
    uint32_t joined; /* another of its structure, or itself */
    uint32_t runs;   /* how often the path being walked has changed to it */
};

static struct kind *kind_at(const struct mt_structures *structures, uint32_t kind)
{
    return &g_array_index(structures->kinds, struct kind, kind);
}

void mt_structures_init(struct mt_structures *structures)
{
    structures->kinds = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct kind)), 1);
}

void mt_structures_clear(struct mt_structures *structures)
{
    g_clear_pointer(&structures->kinds, g_array_unref);
}

uint32_t mt_structures_add_kind(struct mt_structures *structures)
{
    struct kind fresh = {.joined = structures->kinds->len};
    g_array_append_val(structures->kinds, fresh);
    return fresh.joined;
}

uint32_t mt_structures_of(struct mt_structures *structures, uint32_t kind)
{
    for (struct kind *own; (own = kind_at(structures, kind))->joined != kind; kind = own->joined)
        own->joined = kind_at(structures, own->joined)->joined;
    return kind;
}

static bool begin_run(struct mt_structures *structures, uint32_t kind, uint32_t holder)
{
    if (++kind_at(structures, kind)->runs < LEAST_RUNS || kind_at(structures, holder)->runs < LEAST_RUNS ||
        !kind || !holder)
        return false;
    uint32_t own = mt_structures_of(structures, kind), other = mt_structures_of(structures, holder);
    kind_at(structures, own)->joined = other;
    return own != other;
}

bool mt_structures_learn(struct mt_structures *structures, const struct mt_holder_tree *tree,
                         const uint32_t *kinds)
{
    g_autofree uint32_t *first_child = mt_graph_walk_column(tree->count),
                        *next = mt_graph_walk_column(tree->count);
    for (uint32_t vertex = tree->count - 1; vertex > 0; vertex--) {
        next[vertex] = first_child[tree->parents[vertex]];
        first_child[tree->parents[vertex]] = vertex;
    }
    bool has_joined = false;
    for (uint32_t at = 0; at || first_child[0];) {
        uint32_t child = first_child[at];
        if (child) {
            first_child[at] = next[child];
            has_joined |= kinds[child] != kinds[at] && begin_run(structures, kinds[child], kinds[at]);
            at = child;
        } else {
            kind_at(structures, kinds[at])->runs -= kinds[at] != kinds[tree->parents[at]];
            at = tree->parents[at];
        }
    }
    return has_joined;
}
