#include "replay/heaps.h"

#include "base/choices.h"

static const char *const built_in[] = {
    [MT_HEAP_MALLOC] = "malloc", [MT_HEAP_MMAP] = "mmap", [MT_HEAP_CUSTOM] = "custom"};

void mt_heaps_init(struct mt_heaps *heaps)
{
    heaps->list = g_array_new(FALSE, FALSE, sizeof(struct mt_heap));
    heaps->indexes = g_hash_table_new(NULL, NULL);
    heaps->strings = g_string_chunk_new(MT_MAX_NAME_BYTES);
    mt_heaps_index(heaps, built_in[MT_HEAP_MALLOC]);
}

void mt_heaps_clear(struct mt_heaps *heaps)
{
    g_array_unref(heaps->list);
    g_hash_table_unref(heaps->indexes);
    g_string_chunk_free(heaps->strings);
}

static const char *as_built_in(const char *name)
{
    g_autofree char *word = g_strstrip(g_strdup(name));
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (g_ascii_strcasecmp(word, built_in[i]) == 0)
            return built_in[i];
    return NULL;
}

const char *mt_heaps_name(struct mt_heaps *heaps, uint64_t number, const char *pool)
{
    if (number < G_N_ELEMENTS(built_in))
        return built_in[number];
    if (!pool)
        return g_string_chunk_insert_const(heaps->strings, "[unknown]");
    /* A pool's blocks lie within those of other heaps, and must not be added to them. */
    g_autofree char *name = g_strconcat(as_built_in(pool) ? "pool:" : "", pool, NULL);
    return g_string_chunk_insert_const(heaps->strings, name);
}

const char *mt_heaps_typed_name(struct mt_heaps *heaps, const char *typed)
{
    const char *name = as_built_in(typed);
    return name ? name : g_string_chunk_insert_const(heaps->strings, typed);
}

uint32_t mt_heaps_index(struct mt_heaps *heaps, const char *name)
{
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(heaps->indexes, name));
    if (found)
        return found - 1;
    g_array_append_val(heaps->list, ((struct mt_heap){.name = name, .exact = true}));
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
    const char *problem = "no such heap";
    if (name == built_in[MT_HEAP_MMAP])
        problem = "no such heap (record it with mmap=1)";
    else if (name == built_in[MT_HEAP_CUSTOM])
        problem = "no such heap (memtrace_sample() fills it)";
    return mt_choices_fail(err, "--heap", name, problem, "heaps", choices);
}
