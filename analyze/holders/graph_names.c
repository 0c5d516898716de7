#include "holders/graph_names.h"

#include "base/huge_pages.h"
#include "holders/graph_names_roots.h"
#include "holders/type_spread.h"

void mt_graph_names_find(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                         struct mt_symbols *symbols)
{
    *names = (struct mt_graph_names){
        .block_types = mt_huge_pages_for(g_new0(uint32_t, graph->block_count + 1)),
        .types = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct mt_block_type)), 1),
        .root_variables = g_new0(uint32_t, graph->roots->len),
        .variables = g_ptr_array_new(),
        .strings = g_string_chunk_new(1 << 12),
    };
    g_ptr_array_add(names->variables, NULL);
    g_autofree struct mt_root_place *places = mt_graph_names_find_roots(names, graph, symbols);
    mt_types_spread(names, graph, symbols, places);
}

void mt_graph_names_clear(struct mt_graph_names *names)
{
    g_free(names->block_types);
    g_free(names->root_variables);
    g_clear_pointer(&names->types, g_array_unref);
    g_clear_pointer(&names->variables, g_ptr_array_unref);
    g_clear_pointer(&names->strings, g_string_chunk_free);
    *names = (struct mt_graph_names){0};
}
