#include "stacks/function_search.h"

void mt_function_search_clear(struct mt_function_search *search)
{
    mt_map_clear(&search->frames);
    mt_map_clear(&search->nodes);
}

static bool ends_in(const char *name, const char *wanted)
{
    if (!name || !g_str_has_suffix(name, wanted))
        return false;
    size_t scope_length = strlen(name) - strlen(wanted);
    return scope_length == 0 || strchr(":.#", name[scope_length - 1]);
}

static bool is_function(struct mt_function_search *search, const struct mt_frame *frame)
{
    uint64_t *known = mt_map_claim(&search->frames, (uintptr_t)frame);
    if (!*known) {
        const struct mt_frame *simple = mt_symbols_simplify(search->stacks->frames->symbols, frame);
        const char *wanted = search->function;
        *known = 1 + (g_str_equal(frame->label, wanted) || g_str_equal(simple->label, wanted) ||
                      g_strcmp0(frame->symbol, wanted) == 0 || ends_in(simple->function, wanted));
    }
    return *known > 1;
}

bool mt_function_search_stack(struct mt_function_search *search, uint32_t node)
{
    const struct mt_prefix_node *nodes = search->stacks->tree.nodes;
    uint32_t end = node;
    while (end && !mt_map_get(&search->nodes, end) &&
           !is_function(search, mt_frame_table_facts(search->stacks->frames, nodes[end].frame)->frame))
        end = nodes[end].parent;
    bool is_found = end && mt_map_get(&search->nodes, end) != 1;
    for (; node != end; node = nodes[node].parent)
        *mt_map_claim(&search->nodes, node) = 1 + is_found;
    return is_found;
}

bool mt_function_search_image(struct mt_function_search *search, const struct mt_image *image)
{
    for (const struct mt_definition_table *own = &image->definitions; own; own = own->parent) {
        for (guint site = 0; site < own->sites->len; site++) {
            size_t count;
            const struct mt_frame *frames = mt_stack_resolver_site_frames(
                search->stacks->frames->symbols, own,
                &g_array_index(own->sites, struct mt_site_definition, site), 0, &count);
            while (count-- > 0)
                if (is_function(search, &frames[count]))
                    return true;
        }
    }
    return false;
}
