#include "replay/heaps.h"

#include "base/choices.h"

static const char *const built_in[MT_FIRST_NAME] = {
    [MT_HEAP_MALLOC] = "malloc",      [MT_HEAP_MMAP] = "mmap", [MT_HEAP_CUSTOM] = "custom",
    [MT_HEAP_PYTHON] = "python",      [MT_HEAP_RUBY] = "ruby", [MT_HEAP_ALLOCATORS] = MT_QUERY_ALLOCATORS,
    [MT_HEAP_ARENAS] = "mmap:arenas", [MT_HEAP_ALL] = "all"};
static const char all_in_full[] = MT_QUERY_ALL, other_mappings[] = "mmap:other", pool_prefix[] = "pool:";

void mt_heaps_init(struct mt_heaps *heaps)
{
    heaps->list = g_array_new(FALSE, FALSE, sizeof(struct mt_heap));
    heaps->indexes = g_hash_table_new(NULL, NULL);
    heaps->strings = g_string_chunk_new(MT_MAX_NAME_BYTES);
    heaps->plain_pools = g_hash_table_new(g_str_hash, g_str_equal);
    heaps->interpreters = 0;
    heaps->joins_arenas = false;
    mt_heaps_index(heaps, built_in[MT_HEAP_MALLOC]);
}

void mt_heaps_clear(struct mt_heaps *heaps)
{
    g_array_unref(heaps->list);
    g_hash_table_unref(heaps->indexes);
    g_hash_table_unref(heaps->plain_pools);
    g_string_chunk_free(heaps->strings);
}

/* MT_FIRST_NAME if no built-in heap is spelled so. */
static unsigned spelled_like(const char *name)
{
    g_autofree char *word = g_strstrip(g_strdup(name));
    for (unsigned i = 0; i < MT_FIRST_NAME; i++)
        if (built_in[i] && g_ascii_strcasecmp(word, built_in[i]) == 0)
            return i;
    return g_str_equal(word, all_in_full) ? MT_HEAP_ALL : MT_FIRST_NAME;
}

unsigned mt_heaps_number(const char *name)
{
    for (unsigned i = 0; i < MT_FIRST_NAME; i++)
        if (name == built_in[i])
            return i;
    return name == other_mappings ? MT_HEAP_MMAP : name == all_in_full ? MT_HEAP_ALL : MT_FIRST_NAME;
}

unsigned mt_heaps_later_namesake(const char *pool)
{
    unsigned number = strchr(pool, ':') ? MT_FIRST_NAME : spelled_like(pool);
    return number > MT_HEAP_CUSTOM && number < MT_FIRST_NAME ? number : 0;
}

void mt_heaps_keep_pool_name(struct mt_heaps *heaps, const char *pool)
{
    g_hash_table_add(heaps->plain_pools, g_string_chunk_insert_const(heaps->strings, pool));
}

const char *mt_heaps_name(struct mt_heaps *heaps, uint64_t number, const char *pool)
{
    if (number == MT_HEAP_ARENAS && heaps->joins_arenas)
        return built_in[MT_HEAP_MMAP];
    if (number == MT_HEAP_MMAP && !heaps->joins_arenas && heaps->interpreters >> MT_HEAP_PYTHON & 1)
        return other_mappings;
    if (number <= MT_HEAP_ARENAS)
        return built_in[number];
    if (!pool)
        return g_string_chunk_insert_const(heaps->strings, "[unknown]");
    /* A pool's blocks lie within those of other heaps, and must not be added to them. */
    bool is_plain = spelled_like(pool) == MT_FIRST_NAME || g_hash_table_contains(heaps->plain_pools, pool);
    g_autofree char *name = g_strconcat(is_plain ? "" : pool_prefix, pool, NULL);
    return g_string_chunk_insert_const(heaps->strings, name);
}

const char *mt_heaps_union_name(const struct mt_heaps *heaps, uint64_t number)
{
    return g_hash_table_contains(heaps->plain_pools, built_in[number]) ? all_in_full : built_in[number];
}

const char *mt_heaps_typed_name(struct mt_heaps *heaps, const char *typed)
{
    const char *pool = g_hash_table_lookup(
        heaps->plain_pools, typed + (g_str_has_prefix(typed, pool_prefix) ? strlen(pool_prefix) : 0));
    if (pool)
        return pool;
    unsigned number = spelled_like(typed);
    heaps->joins_arenas |= number == MT_HEAP_MMAP && heaps->interpreters >> MT_HEAP_PYTHON & 1;
    if (g_str_equal(typed, other_mappings))
        return mt_heaps_name(heaps, MT_HEAP_MMAP, NULL);
    if (number == MT_FIRST_NAME)
        return g_string_chunk_insert_const(heaps->strings, typed);
    return mt_heap_is_union(number) ? mt_heaps_union_name(heaps, number) : built_in[number];
}

bool mt_heaps_may_have(const struct mt_image *image, unsigned number)
{
    enum mt_language language = number == MT_HEAP_PYTHON ? MT_LANGUAGE_PYTHON : MT_LANGUAGE_RUBY;
    return image->mode != MT_MODE_CUSTOM && (image->definitions.languages >> language & 1);
}

/* Python's frames and its heap are recorded together. Ruby's heap is an option of its own. */
unsigned mt_heaps_of_interpreters(const struct mt_image *image)
{
    bool has_ruby = mt_heaps_may_have(image, MT_HEAP_RUBY) && image->definitions.has_object_sites;
    return (unsigned)mt_heaps_may_have(image, MT_HEAP_PYTHON) << MT_HEAP_PYTHON | (unsigned)has_ruby
                                                                                      << MT_HEAP_RUBY;
}

uint32_t mt_heaps_index(struct mt_heaps *heaps, const char *name)
{
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(heaps->indexes, name));
    if (found)
        return found - 1;
    g_array_append_val(heaps->list,
                       ((struct mt_heap){.name = name, .number = mt_heaps_number(name), .exact = true}));
    g_hash_table_insert(heaps->indexes, (void *)name, GUINT_TO_POINTER(heaps->list->len));
    return heaps->list->len - 1;
}

int mt_heaps_find(const struct mt_heaps *heaps, const char *name, uint32_t *index, struct mt_error *err)
{
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(heaps->indexes, name));
    if (found) {
        *index = found - 1;
        return 0;
    }
    g_autoptr(GPtrArray) choices = mt_choices_new();
    for (guint i = 0; i < heaps->list->len; i++)
        mt_choices_add(choices, "%s", mt_heaps_at(heaps, i)->name);
    if (!g_hash_table_contains(heaps->indexes, mt_heaps_union_name(heaps, MT_HEAP_ALL)))
        mt_choices_add(choices, "%s", mt_heaps_union_name(heaps, MT_HEAP_ALL));
    const char *problem = "no such heap";
    if (name == built_in[MT_HEAP_MMAP])
        problem = "no such heap (record it with mmap=1)";
    else if (name == built_in[MT_HEAP_CUSTOM])
        problem = "no such heap (memtrace_sample() fills it)";
    else if (name == built_in[MT_HEAP_PYTHON])
        problem =
            "no such heap (it needs a supported Python, and the option interpreters, which is on by default)";
    else if (name == built_in[MT_HEAP_RUBY])
        problem = "no such heap (record a supported Ruby with ruby_objects=1)";
    return mt_choices_fail(err, "--heap", name, problem, "heaps", choices);
}
