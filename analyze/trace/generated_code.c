#include "trace/generated_code.h"

#define FIRST_DATED_NODE UINT32_C(0xc0000000)

enum { MOST_DATED_NODES = 1 << 24 };

GHashTable *mt_generated_code_new_names(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

struct mt_generated_code *mt_generated_code_of(struct mt_definition_table *definitions)
{
    if (!definitions->generated) {
        definitions->generated = g_new(struct mt_generated_code, 1);
        *definitions->generated = (struct mt_generated_code){
            .dump_path = "",
            .map_sizes = g_array_new(FALSE, FALSE, sizeof(struct mt_map_size)),
            .embedded = mt_generated_code_new_names(),
            .dated = g_array_new(FALSE, FALSE, sizeof(struct mt_dated_node)),
        };
    }
    return definitions->generated;
}

void mt_generated_code_free(struct mt_generated_code *code)
{
    if (!code)
        return;
    g_array_unref(code->map_sizes);
    g_hash_table_unref(code->embedded);
    g_clear_pointer(&code->from_file, g_hash_table_unref);
    g_array_unref(code->dated);
    mt_map_clear(&code->latest);
    g_free(code);
}

static const struct mt_name_span *span_at(const GArray *spans, guint index)
{
    return &g_array_index(spans, struct mt_name_span, index);
}

/* A span from time 0 begins an address's names anew, as when they are embedded again. */
static void take_name(struct mt_generated_code *code, struct mt_cursor *fields, GStringChunk *strings)
{
    void *address = mt_map_pointer(mt_take_number(fields));
    struct mt_name_span span = {.from_ns = mt_take_number(fields)};
    const char *name = mt_take_string(fields, strings);
    span.name = *name ? name : NULL;
    if (fields->overrun)
        return;
    if (span.from_ns == 0)
        g_hash_table_insert(code->embedded, address, g_array_new(FALSE, FALSE, sizeof span));
    GArray *spans = g_hash_table_lookup(code->embedded, address);
    if (spans && (spans->len == 0 || span_at(spans, spans->len - 1)->from_ns < span.from_ns))
        code->has_changes |= g_array_append_val(spans, span)->len > 1;
    mt_map_clear(&code->latest);
}

void mt_generated_code_take(struct mt_generated_code *code, uint8_t kind, struct mt_cursor *fields,
                            GStringChunk *strings)
{
    if (kind == MT_RECORD_GENERATED_CODE) {
        uint64_t runtime = mt_take_number(fields);
        code->runtime = runtime <= MT_RUNTIME_JAVA_UNTESTED ? (enum mt_runtime)runtime : MT_RUNTIME_OTHER;
        code->uid = mt_take_number(fields);
        code->pid_namespace = mt_take_number(fields);
        code->asked_for_names = mt_take_number(fields);
        code->dump_path = mt_take_string(fields, strings);
        code->is_described = !fields->overrun;
    } else if (kind == MT_RECORD_MAP_SIZE) {
        struct mt_map_size size = {.bytes = mt_take_number(fields)};
        size.before_ns = mt_take_number(fields);
        size.after_ns = mt_take_number(fields);
        size.tail_crc = (uint32_t)mt_take_number(fields);
        code->map_was_emptied |= fields->at < fields->end && mt_take_number(fields);
        if (!fields->overrun)
            g_array_append_val(code->map_sizes, size);
    } else {
        take_name(code, fields, strings);
    }
}

void mt_generated_code_set_names(struct mt_generated_code *code, GHashTable *names)
{
    g_clear_pointer(&code->from_file, g_hash_table_unref);
    code->from_file = names;
    mt_map_clear(&code->latest);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (void *spans; g_hash_table_iter_next(&iterator, NULL, &spans);)
        code->has_changes |= ((const GArray *)spans)->len > 1;
}

static const GArray *spans_of(const struct mt_definition_table *owner, const struct mt_site_definition *site)
{
    const struct mt_generated_code *code = owner->generated;
    if (!code || !mt_site_is_generated(site))
        return NULL;
    void *address = mt_map_pointer(mt_site_instruction(site));
    const GArray *spans = code->from_file ? g_hash_table_lookup(code->from_file, address) : NULL;
    return spans ? spans : g_hash_table_lookup(code->embedded, address);
}

static guint index_at(const GArray *spans, uint64_t time_ns)
{
    guint index = 0;
    for (guint count = spans->len; count > 1; count -= count / 2)
        index += span_at(spans, index + count / 2)->from_ns <= time_ns ? count / 2 : 0;
    return index;
}

const char *mt_generated_code_name(const struct mt_definition_table *owner,
                                   const struct mt_site_definition *site, uint64_t time_ns)
{
    const GArray *spans = spans_of(owner, site);
    if (!spans || (time_ns == 0 && index_at(spans, owner->generated->condensed_ns) > 0))
        return NULL;
    return span_at(spans, index_at(spans, time_ns))->name;
}

/* The time around `time_ns` in which none of the stack's names changes. */
static struct mt_dated_node steady_time(const struct mt_definition_table *definitions, uint32_t id,
                                        uint64_t time_ns)
{
    struct mt_dated_node steady = {id, 0, UINT64_MAX};
    for (int left = MT_MAX_RECORDED_DEPTH; left > 0 && id >= MT_FIRST_NODE; left--) {
        struct mt_definition node = mt_definition_table_find(definitions, MT_ID_NODE, id);
        if (!node.owner)
            break;
        struct mt_definition site = mt_definition_table_find(
            node.owner, MT_ID_SITE, g_array_index(node.owner->node_sites, uint32_t, node.index));
        const GArray *spans =
            site.owner ? spans_of(site.owner,
                                  &g_array_index(site.owner->sites, struct mt_site_definition, site.index))
                       : NULL;
        guint index = spans ? index_at(spans, time_ns) : 0;
        if (spans)
            steady.from_ns = MAX(steady.from_ns, span_at(spans, index)->from_ns);
        if (spans && index + 1 < spans->len)
            steady.until_ns = MIN(steady.until_ns, span_at(spans, index + 1)->from_ns);
        id = node.index > node.run->index ? id - 1 : node.run->parent;
    }
    return steady;
}

uint32_t mt_generated_code_date(const struct mt_definition_table *definitions, uint32_t node,
                                uint64_t time_ns)
{
    struct mt_generated_code *code = definitions->generated;
    if (!code->has_changes || time_ns == 0)
        return node;
    uint64_t entry = mt_map_get(&code->latest, node);
    const struct mt_dated_node *dated =
        entry ? &g_array_index(code->dated, struct mt_dated_node, entry - 1) : NULL;
    if (!dated || time_ns < dated->from_ns || time_ns >= dated->until_ns) {
        if (code->dated->len == MOST_DATED_NODES)
            return MT_NODE_CUT;
        struct mt_dated_node steady = steady_time(definitions, node, time_ns);
        entry = *mt_map_claim(&code->latest, node) = g_array_append_val(code->dated, steady)->len;
        dated = &g_array_index(code->dated, struct mt_dated_node, entry - 1);
    }
    return dated->from_ns ? FIRST_DATED_NODE + (uint32_t)entry - 1 : node;
}

struct mt_dated_node mt_generated_code_undate(const struct mt_definition_table *definitions, uint32_t node)
{
    const struct mt_generated_code *code = definitions->generated;
    if (!code || node - FIRST_DATED_NODE >= code->dated->len)
        return (struct mt_dated_node){.node = node};
    return g_array_index(code->dated, struct mt_dated_node, node - FIRST_DATED_NODE);
}
