#include "holders/graph_names.h"

#include "base/huge_pages.h"
#include "holders/embedded_names.h"
#include "holders/graph_names_roots.h"
#include "holders/type_spread.h"
#include "stacks/stack_resolver.h"
#include "symbols/variables.h"

static void make_empty(struct mt_graph_names *names, const struct mt_heap_graph *graph)
{
    *names = (struct mt_graph_names){
        .block_types = mt_huge_pages_for(g_new0(uint32_t, graph->block_count + 1)),
        .types = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct mt_block_type)), 1),
        .root_variables = g_new0(uint32_t, graph->roots->len),
        .is_weak = g_new0(bool, (size_t)graph->pointer_count + graph->roots->len + 1),
        .variables = g_ptr_array_new(),
        .strings = g_string_chunk_new(1 << 12),
        .sources = g_new0(enum mt_module_state, graph->modules->len),
    };
    g_ptr_array_add(names->variables, NULL);
}

static enum mt_module_state local_source(const struct mt_heap_graph *graph, struct mt_symbols *symbols,
                                         guint module)
{
    const struct mt_module_definition *definition =
        &g_array_index(graph->modules, struct mt_module_definition, module);
    return mt_variables_source(symbols, mt_stack_resolver_module(symbols, definition));
}

static void note_source(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                        struct mt_symbols *symbols, guint module)
{
    if (names->sources[module] == MT_MODULE_UNREAD)
        names->sources[module] = local_source(graph, symbols, module);
}

static void find_in_files(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                          struct mt_symbols *symbols)
{
    g_autofree struct mt_root_place *places = mt_graph_names_find_roots(names, graph, symbols);
    mt_types_spread(names, graph, symbols, places);
    for (guint i = 0; i < graph->roots->len; i++)
        if (names->root_variables[i])
            note_source(names, graph, symbols,
                        g_array_index(graph->roots, struct mt_graph_root, i).module - 1);
    for (guint i = 0; i < graph->vtables->len; i++)
        note_source(names, graph, symbols, g_array_index(graph->vtables, struct mt_graph_vtable, i).module);
}

/* Types spread from one module's variables to another's blocks, so the two sets of names cannot be mixed. */
static bool files_know_more(const struct mt_graph_names *embedded, const struct mt_heap_graph *graph,
                            struct mt_symbols *symbols)
{
    bool has_better = false;
    for (guint i = 0; i < graph->modules->len; i++) {
        if (embedded->sources[i] == MT_MODULE_UNREAD)
            continue;
        enum mt_module_state before = MIN(embedded->sources[i], MT_MODULE_MISSING);
        enum mt_module_state now = MIN(local_source(graph, symbols, i), MT_MODULE_MISSING);
        if (mt_module_state_is_better(before, now))
            return false;
        has_better |= mt_module_state_is_better(now, before);
    }
    return has_better;
}

void mt_graph_names_find(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                         const struct mt_snapshot *snapshot, struct mt_symbols *symbols)
{
    make_empty(names, graph);
    names->are_embedded =
        mt_embedded_names_load(names, graph, snapshot) && !files_know_more(names, graph, symbols);
    if (names->are_embedded)
        return;
    mt_graph_names_clear(names);
    make_empty(names, graph);
    find_in_files(names, graph, symbols);
}

void mt_graph_names_clear(struct mt_graph_names *names)
{
    g_free(names->block_types);
    g_free(names->root_variables);
    g_free(names->is_weak);
    g_free(names->sources);
    g_clear_pointer(&names->types, g_array_unref);
    g_clear_pointer(&names->variables, g_ptr_array_unref);
    g_clear_pointer(&names->strings, g_string_chunk_free);
    *names = (struct mt_graph_names){0};
}
