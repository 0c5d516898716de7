#include "jit/code_loads.h"

/* A hostile file could have each of its loads cover every address. */
enum { MOST_OVERLAPS = 1 << 22 };

struct overlap {
    uint64_t after_ns, by_ns;
    const char *name; /* interned */
    guint same_since; /* the first of the loads up to this one that all have its name */
};

struct address {
    uint64_t value, first_seen_ns;
    GArray *overlaps; /* or NULL */
};

struct mt_code_loads {
    GArray *addresses; /* rising */
    GStringChunk *strings;
    size_t overlap_count;
};

static int compare_addresses(const void *left, const void *right)
{
    const struct address *a = left, *b = right;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return (a->first_seen_ns > b->first_seen_ns) - (a->first_seen_ns < b->first_seen_ns);
}

static struct address *address_at(const struct mt_code_loads *loads, guint index)
{
    return &g_array_index(loads->addresses, struct address, index);
}

struct mt_code_loads *mt_code_loads_new(const struct mt_definition_table *definitions, GStringChunk *strings)
{
    struct mt_code_loads *loads = g_new(struct mt_code_loads, 1);
    *loads = (struct mt_code_loads){g_array_new(FALSE, FALSE, sizeof(struct address)), strings, 0};
    for (guint i = 0; i < definitions->sites->len; i++) {
        const struct mt_site_definition *site =
            &g_array_index(definitions->sites, struct mt_site_definition, i);
        if (mt_site_is_generated(site))
            g_array_append_val(loads->addresses,
                               ((struct address){mt_site_instruction(site), site->first_seen_ns, NULL}));
    }
    g_array_sort(loads->addresses, compare_addresses);
    guint kept = 0;
    for (guint i = 0; i < loads->addresses->len; i++)
        if (kept == 0 || address_at(loads, i)->value != address_at(loads, kept - 1)->value)
            *address_at(loads, kept++) = *address_at(loads, i);
    g_array_set_size(loads->addresses, kept);
    return loads;
}

static guint first_from(const struct mt_code_loads *loads, uint64_t start)
{
    guint low = 0, high = loads->addresses->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (address_at(loads, middle)->value < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct overlap *overlap_at(const struct address *address, guint index)
{
    return &g_array_index(address->overlaps, struct overlap, index);
}

static void add_overlap(struct address *address, struct overlap overlap)
{
    if (!address->overlaps)
        address->overlaps = g_array_new(FALSE, FALSE, sizeof overlap);
    guint count = address->overlaps->len;
    overlap.same_since = count;
    if (count > 0) {
        const struct overlap *last = overlap_at(address, count - 1);
        overlap.after_ns = MAX(overlap.after_ns, last->after_ns);
        overlap.by_ns = MAX(overlap.by_ns, last->by_ns);
        overlap.same_since = overlap.name == last->name ? last->same_since : count;
    }
    g_array_append_val(address->overlaps, overlap);
}

void mt_code_loads_add(struct mt_code_loads *loads, struct mt_code_load load)
{
    const char *name = NULL;
    for (guint i = first_from(loads, load.start);
         i < loads->addresses->len && address_at(loads, i)->value - load.start < load.bytes &&
         loads->overlap_count < MOST_OVERLAPS;
         i++, loads->overlap_count++) {
        if (!name && load.name && *load.name)
            name = g_string_chunk_insert_const(loads->strings, load.name);
        add_overlap(address_at(loads, i), (struct overlap){load.after_ns, load.by_ns, name, 0});
    }
}

/* Sweeps through time. The first `surely` loads have happened by then, and the first `perhaps` may have. Code
 * that runs before any load is known of was described late, by any one of them. */
static GArray *spans_of(const struct address *address)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(struct mt_name_span));
    guint count = address->overlaps->len, surely = 0, perhaps = 0;
    for (uint64_t now_ns = address->first_seen_ns; now_ns < MT_TIME_UNKNOWN;) {
        while (surely < count && overlap_at(address, surely)->by_ns <= now_ns)
            surely++;
        while (perhaps < count && (perhaps < surely || overlap_at(address, perhaps)->after_ns < now_ns))
            perhaps++;
        const struct overlap *last = overlap_at(address, (surely ? perhaps : count) - 1);
        struct mt_name_span span = {spans->len ? now_ns : 0,
                                    last->same_since < MAX(surely, 1) ? last->name : NULL};
        if (!spans->len || g_array_index(spans, struct mt_name_span, spans->len - 1).name != span.name)
            g_array_append_val(spans, span);
        now_ns = surely < count ? overlap_at(address, surely)->by_ns : MT_TIME_UNKNOWN;
        if (perhaps < count && overlap_at(address, perhaps)->after_ns < now_ns)
            now_ns = overlap_at(address, perhaps)->after_ns + 1;
    }
    return spans;
}

GHashTable *mt_code_loads_finish(struct mt_code_loads *loads)
{
    GHashTable *names = mt_generated_code_new_names();
    for (guint i = 0; i < loads->addresses->len; i++) {
        struct address *address = address_at(loads, i);
        if (address->overlaps && loads->overlap_count < MOST_OVERLAPS)
            g_hash_table_insert(names, mt_map_pointer(address->value), spans_of(address));
        g_clear_pointer(&address->overlaps, g_array_unref);
    }
    g_array_unref(loads->addresses);
    g_free(loads);
    return names;
}
