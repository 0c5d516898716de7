#include "holders/graph_names.h"

#include "stacks/stack_resolver.h"
#include "symbols/short_name.h"
#include "symbols/variables.h"

static const struct mt_module *module_of(const struct mt_heap_graph *graph, struct mt_symbols *symbols,
                                         uint32_t index)
{
    return mt_stack_resolver_module(symbols,
                                    &g_array_index(graph->modules, struct mt_module_definition, index));
}

static void name_roots(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                       struct mt_symbols *symbols)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < graph->roots->len; i++) {
        const struct mt_graph_root *root = &g_array_index(graph->roots, struct mt_graph_root, i);
        if ((root->kind != MT_ROOT_DATA && root->kind != MT_ROOT_THREAD_LOCAL) || !root->module)
            continue;
        const struct mt_module *module = module_of(graph, symbols, root->module - 1);
        struct mt_variable variable = {.id = UINT64_MAX};
        mt_variable_find(symbols, module, root->offset, root->kind == MT_ROOT_THREAD_LOCAL, &variable);
        char *key = g_strdup_printf("%d %u %" G_GUINT64_FORMAT, root->kind, root->module, variable.id);
        guint index = GPOINTER_TO_UINT(g_hash_table_lookup(known, key));
        if (!index) {
            g_autofree char *data = g_strdup_printf("%s's data", module->name);
            index = names->variables->len;
            g_ptr_array_add(names->variables, g_string_chunk_insert_const(
                                                  names->strings, variable.name ? variable.name : data));
        }
        g_hash_table_insert(known, key, GUINT_TO_POINTER(index));
        names->root_variables[i] = index;
    }
}

static void name_blocks(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                        struct mt_symbols *symbols)
{
    g_autofree uint32_t *types = g_new0(uint32_t, graph->vtables->len + 1);
    for (guint i = 0; i < graph->vtables->len; i++) {
        const struct mt_graph_vtable *vtable = &g_array_index(graph->vtables, struct mt_graph_vtable, i);
        const char *class = mt_vtable_class(symbols, module_of(graph, symbols, vtable->module),
                                            vtable->offset, vtable->rtti_name);
        if (!class)
            continue;
        g_autofree char *name = mt_short_name(class);
        struct mt_block_type type = {.name = g_string_chunk_insert_const(names->strings, name)};
        types[i + 1] = g_array_append_val(names->types, type)->len - 1;
    }
    for (uint32_t block = 0; block < graph->block_count; block++)
        names->block_types[block] = types[graph->blocks[block].vtable];
}

void mt_graph_names_find(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                         struct mt_symbols *symbols)
{
    *names = (struct mt_graph_names){
        .block_types = g_new0(uint32_t, graph->block_count),
        .types = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct mt_block_type)), 1),
        .root_variables = g_new0(uint32_t, graph->roots->len),
        .variables = g_ptr_array_new(),
        .strings = g_string_chunk_new(1 << 12),
    };
    g_ptr_array_add(names->variables, NULL);
    name_roots(names, graph, symbols);
    name_blocks(names, graph, symbols);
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
