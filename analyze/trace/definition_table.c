#include "trace/definition_table.h"

#include <errno.h>

void mt_definition_table_init(struct mt_definition_table *definitions)
{
    *definitions = (struct mt_definition_table){
        .jump = definitions,
        .modules = g_array_new(FALSE, FALSE, sizeof(struct mt_module_definition)),
        .sites = g_array_new(FALSE, FALSE, sizeof(struct mt_site_definition)),
        .names = g_ptr_array_new(),
        .unloads = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .runs = g_array_new(FALSE, FALSE, sizeof(struct mt_node_run)),
        .node_sites = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
}

void mt_definition_table_clear(struct mt_definition_table *definitions)
{
    mt_map_clear(&definitions->indexes);
    g_array_unref(definitions->modules);
    g_array_unref(definitions->sites);
    g_ptr_array_unref(definitions->names);
    g_array_unref(definitions->unloads);
    g_array_unref(definitions->runs);
    g_array_unref(definitions->node_sites);
    g_free(definitions->search_index);
}

void mt_definition_table_inherit(struct mt_definition_table *definitions,
                                 const struct mt_definition_table *parent)
{
    /* Jump pointers as in a skew-binary list: two jumps of equal length join into one. */
    const struct mt_definition_table *far = parent->jump;
    bool equal = parent->generation - far->generation == far->generation - far->jump->generation;
    definitions->parent = parent;
    definitions->jump = equal ? far->jump : parent;
    definitions->generation = parent->generation + 1;
    for (int kind = 0; kind < MT_ID_KIND_COUNT; kind++)
        definitions->first_own[kind] = MAX(definitions->first_own[kind], parent->first_own[kind]);
}

const char *mt_take_string(struct mt_cursor *fields, GStringChunk *strings)
{
    struct mt_cursor bytes = mt_take_bytes(fields);
    g_autofree char *text = g_strndup((const char *)bytes.at, (size_t)(bytes.end - bytes.at));
    return g_string_chunk_insert_const(strings, text);
}

static uint32_t take_id(struct mt_cursor *fields)
{
    uint64_t id = mt_take_number(fields);
    fields->overrun |= id > UINT32_MAX;
    return (uint32_t)id;
}

/* It may be absent. */
static enum mt_language take_language(struct mt_cursor *fields)
{
    uint64_t language = fields->at < fields->end ? mt_take_number(fields) : 0;
    return language < MT_LANGUAGE_COUNT ? (enum mt_language)language : MT_LANGUAGE_NATIVE;
}

static const char *take_hex(struct mt_cursor *fields, GStringChunk *strings)
{
    struct mt_cursor bytes = mt_take_bytes(fields);
    g_autoptr(GString) hex = g_string_new(NULL);
    for (; bytes.at < bytes.end; bytes.at++)
        g_string_append_printf(hex, "%02x", *bytes.at);
    return g_string_chunk_insert_const(strings, hex->str);
}

/* Whether the record was whole and the id is new; it then stands for `index`. */
static bool define(struct mt_definition_table *definitions, enum mt_id_kind kind, uint32_t id, guint index,
                   const struct mt_cursor *fields)
{
    if (fields->overrun || mt_map_get(&definitions->indexes, mt_map_pair(kind, id)))
        return false;
    *mt_map_claim(&definitions->indexes, mt_map_pair(kind, id)) = index + 1;
    return true;
}

struct mt_module_definition mt_take_module(struct mt_cursor *fields, GStringChunk *strings)
{
    struct mt_module_definition module;
    module.flags = (unsigned)mt_take_number(fields);
    mt_take_number(fields); /* when it was first seen: sites name their module, so lifetimes do not matter */
    module.bias = mt_take_number(fields);
    module.start = mt_take_number(fields);
    module.end = mt_take_number(fields);
    module.file_bytes = mt_take_number(fields);
    module.mtime_ns = mt_take_number(fields);
    module.build_id = take_hex(fields, strings);
    module.path = mt_take_string(fields, strings);
    module.language = take_language(fields);
    module.version = module.language ? mt_take_string(fields, strings) : NULL;
    return module;
}

static void add_module(struct mt_definition_table *definitions, struct mt_cursor *fields,
                       GStringChunk *strings)
{
    uint32_t id = take_id(fields);
    struct mt_module_definition module = mt_take_module(fields, strings);
    if (define(definitions, MT_ID_MODULE, id, definitions->modules->len, fields))
        g_array_append_val(definitions->modules, module);
}

static void add_site(struct mt_definition_table *definitions, bool named, struct mt_cursor *fields,
                     GStringChunk *strings)
{
    struct mt_site_definition site = {0};
    uint32_t id = take_id(fields);
    if (named) {
        site.line = (uint32_t)mt_take_number(fields);
        site.function = mt_take_string(fields, strings);
        site.file = mt_take_string(fields, strings);
        site.language = take_language(fields);
    } else {
        site.module = take_id(fields);
        site.offset = mt_take_number(fields);
        uint64_t entry = mt_take_number(fields);
        site.entry = entry < MT_ENTRY_COUNT ? (enum mt_entry)entry : MT_ENTRY_NONE;
        site.flags = (unsigned)mt_take_number(fields);
        site.first_seen_ns = fields->at < fields->end ? mt_take_number(fields) & INT64_MAX : 0;
    }
    definitions->languages |= 1U << site.language;
    definitions->has_object_sites |= site.entry == MT_ENTRY_OBJECT;
    if (define(definitions, MT_ID_SITE, id, definitions->sites->len, fields))
        g_array_append_val(definitions->sites, site);
}

static void add_name(struct mt_definition_table *definitions, struct mt_cursor *fields, GStringChunk *strings)
{
    uint32_t id = take_id(fields);
    const char *name = mt_take_string(fields, strings);
    if (define(definitions, MT_ID_NAME, id, definitions->names->len, fields))
        g_ptr_array_add(definitions->names, (char *)name);
}

static void add_nodes(struct mt_definition_table *definitions, struct mt_cursor *fields)
{
    GArray *sites = definitions->node_sites, *runs = definitions->runs;
    struct mt_node_run run = {.first = take_id(fields), .index = sites->len};
    uint32_t distance = take_id(fields);
    size_t most = (size_t)(fields->end - fields->at);
    /* A parent below its child rules out cycles. */
    fields->overrun |= run.first < MT_FIRST_NODE || distance == 0 || distance > run.first ||
                       most > UINT32_MAX - MAX(run.first, run.index);
    if (fields->overrun)
        return;
    run.parent = run.first - distance;
    g_array_set_size(sites, run.index + (guint)most);
    while (fields->at < fields->end && !fields->overrun)
        g_array_index(sites, uint32_t, run.index + run.count++) = take_id(fields);
    run.count = fields->overrun ? 0 : run.count;
    g_array_set_size(sites, run.index + run.count);
    if (run.count == 0)
        return;
    if (runs->len && run.first < g_array_index(runs, struct mt_node_run, runs->len - 1).first)
        definitions->unsorted = true;
    g_array_append_val(runs, run);
}

int mt_definition_table_add(struct mt_definition_table *definitions, uint8_t kind, struct mt_cursor *fields,
                            GStringChunk *strings)
{
    if (kind == MT_RECORD_NODES)
        add_nodes(definitions, fields);
    else if (kind == MT_RECORD_SITE || kind == MT_RECORD_NAMED_SITE)
        add_site(definitions, kind == MT_RECORD_NAMED_SITE, fields, strings);
    else if (kind == MT_RECORD_MODULE)
        add_module(definitions, fields, strings);
    else if (kind == MT_RECORD_NAME)
        add_name(definitions, fields, strings);
    else if (kind == MT_RECORD_UNLOAD)
        g_array_append_vals(definitions->unloads, &(uint32_t){take_id(fields)}, 1);
    return fields->overrun ? -EBADMSG : 0;
}

static int compare_runs(const void *left, const void *right)
{
    const struct mt_node_run *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static void build_search_index(struct mt_definition_table *definitions)
{
    const struct mt_node_run *runs = &g_array_index(definitions->runs, struct mt_node_run, 0);
    uint32_t count = definitions->runs->len, range = runs[count - 1].first - runs[0].first;
    uint32_t shift = g_bit_storage(range / count) - 1, length = (range >> shift) + 1;
    uint32_t *search_index = g_renew(uint32_t, definitions->search_index, length);
    for (uint32_t span = 0, run = 0; span < length; span++) {
        while (run + 1 < count && runs[run + 1].first - runs[0].first <= span << shift)
            run++;
        search_index[span] = run;
    }
    definitions->search_index = search_index;
    definitions->indexed_runs = count;
    definitions->index_length = length;
    definitions->index_shift = shift;
}

void mt_definition_table_settle(struct mt_definition_table *definitions)
{
    if (definitions->parent) {
        definitions->languages |= definitions->parent->languages;
        definitions->has_object_sites |= definitions->parent->has_object_sites;
    }
    if (definitions->unsorted)
        g_array_sort(definitions->runs, compare_runs);
    definitions->unsorted = false;
    if (definitions->indexed_runs != definitions->runs->len)
        build_search_index(definitions);
}

static struct mt_definition find_node(const struct mt_definition_table *owner, uint32_t id)
{
    if (owner->indexed_runs == 0)
        return (struct mt_definition){0};
    const struct mt_node_run *run = &g_array_index(owner->runs, struct mt_node_run, 0);
    uint32_t last_span = owner->index_length - 1,
             span = MIN((id - run->first) >> owner->index_shift, last_span);
    uint32_t end = span < last_span ? owner->search_index[span + 1] + 1 : owner->indexed_runs;
    run += owner->search_index[span];
    for (uint32_t count = end - owner->search_index[span]; count > 1; count -= count / 2)
        run += run[count / 2].first <= id ? count / 2 : 0;
    if (id < run->first || id - run->first >= run->count)
        return (struct mt_definition){0};
    return (struct mt_definition){owner, run->index + (id - run->first), run};
}

struct mt_definition mt_definition_table_find(const struct mt_definition_table *definitions,
                                              enum mt_id_kind kind, uint64_t id)
{
    const struct mt_definition_table *owner = definitions;
    while (id < owner->first_own[kind] && owner->parent)
        owner = id < owner->jump->first_own[kind] ? owner->jump : owner->parent;
    if (id > UINT32_MAX)
        return (struct mt_definition){0};
    if (kind == MT_ID_NODE)
        return find_node(owner, (uint32_t)id);
    uint64_t found = mt_map_get(&owner->indexes, mt_map_pair(kind, (uint32_t)id));
    return (struct mt_definition){found ? owner : NULL, (uint32_t)found - 1, NULL};
}

const char *mt_definition_table_name(const struct mt_definition_table *definitions, uint64_t id)
{
    struct mt_definition found = mt_definition_table_find(definitions, MT_ID_NAME, id);
    return found.owner ? g_ptr_array_index(found.owner->names, found.index) : NULL;
}

const struct mt_module_definition *mt_definition_table_module(const struct mt_definition_table *definitions,
                                                              uint64_t id)
{
    struct mt_definition found = mt_definition_table_find(definitions, MT_ID_MODULE, id);
    return found.owner ? &g_array_index(found.owner->modules, struct mt_module_definition, found.index)
                       : NULL;
}

GHashTable *mt_definition_table_unloaded(const struct mt_definition_table *definitions)
{
    GHashTable *paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) gone = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < definitions->unloads->len; i++) {
        const struct mt_module_definition *module =
            mt_definition_table_module(definitions, g_array_index(definitions->unloads, uint32_t, i));
        if (module && g_hash_table_add(gone, (void *)module))
            g_hash_table_add(paths, (void *)module->path);
    }
    for (guint i = 0; i < definitions->modules->len; i++) {
        const struct mt_module_definition *module =
            &g_array_index(definitions->modules, struct mt_module_definition, i);
        if (!g_hash_table_contains(gone, module))
            g_hash_table_remove(paths, module->path);
    }
    return paths;
}
