#include "holders/weak_pointers.h"

#include "base/huge_pages.h"

static struct mt_graph_root *root_at(const struct mt_heap_graph *graph, guint index)
{
    return &g_array_index(graph->roots, struct mt_graph_root, index);
}

static bool *find_owned(const struct mt_heap_graph *graph, const bool *is_weak)
{
    bool *is_owned = mt_huge_pages_for(g_new0(bool, graph->block_count + 1));
    for (uint32_t i = 0; i < graph->pointer_count; i++)
        is_owned[graph->targets[i]] |= !is_weak[i];
    for (guint i = 0; i < graph->roots->len; i++)
        is_owned[root_at(graph, i)->target] |= !is_weak[(size_t)graph->pointer_count + i];
    return is_owned;
}

static void drop_roots(struct mt_heap_graph *graph, struct mt_graph_names *names, const bool *is_owned)
{
    guint kept = 0;
    for (guint i = 0; i < graph->roots->len; i++) {
        if (names->is_weak[(size_t)graph->pointer_count + i] && is_owned[root_at(graph, i)->target])
            continue;
        names->root_variables[kept] = names->root_variables[i];
        *root_at(graph, kept++) = *root_at(graph, i);
    }
    g_array_set_size(graph->roots, kept);
}

static void drop_in_blocks(struct mt_heap_graph *graph, const bool *is_weak, const bool *is_owned)
{
    uint32_t kept = 0;
    for (uint32_t block = 0, i = 0; block < graph->block_count; block++) {
        graph->first_pointer[block] = kept;
        for (; i < graph->first_pointer[block + 1]; i++)
            if (!is_weak[i] || !is_owned[graph->targets[i]])
                graph->targets[kept++] = graph->targets[i];
    }
    graph->first_pointer[graph->block_count] = graph->pointer_count = kept;
}

void mt_weak_pointers_drop(struct mt_heap_graph *graph, struct mt_graph_names *names)
{
    if (memchr(names->is_weak, true, (size_t)graph->pointer_count + graph->roots->len)) {
        g_autofree bool *is_owned = find_owned(graph, names->is_weak);
        drop_roots(graph, names, is_owned);
        drop_in_blocks(graph, names->is_weak, is_owned);
    }
    g_clear_pointer(&names->is_weak, g_free);
}
