#include "report/labels.h"

#include "base/map.h"
#include "base/text.h"
#include "report/script_pairs.h"
#include "symbols/interpreted.h"

#include <string.h>

struct mt_labels {
    enum mt_label_key label_key;
    bool comparing;
    GHashTable *rebuilt;             /* names of modules whose offsets differ between the runs */
    struct mt_script_pairs *scripts; /* only when comparing */
    struct mt_map by_frame;          /* to id + 1 */
    GHashTable *by_key;              /* likewise */
    GPtrArray *list;
    GStringChunk *strings;
};

static bool is_same_build(const struct mt_module_identity *a, const struct mt_module_identity *b)
{
    return strcmp(a->build_id, b->build_id) == 0 &&
           (*a->build_id || (a->file_bytes == b->file_bytes && a->mtime_ns == b->mtime_ns));
}

static void find_rebuilt(struct mt_labels *names, const struct mt_profile *profile, GHashTable *first_seen)
{
    for (size_t i = 0; i < profile->mapping_count; i++) {
        const struct mt_module *module = profile->mappings[i].module;
        const struct mt_module *first = g_hash_table_lookup(first_seen, module->name);
        if (!first)
            g_hash_table_insert(first_seen, (void *)module->name, (void *)module);
        else if (!is_same_build(&first->identity, &module->identity))
            g_hash_table_add(names->rebuilt, (void *)module->name);
    }
}

struct mt_labels *mt_labels_new(const struct mt_report *report, enum mt_label_key label_key)
{
    struct mt_labels *names = g_new(struct mt_labels, 1);
    *names = (struct mt_labels){.label_key = label_key,
                                .comparing = report->base != NULL,
                                .rebuilt = g_hash_table_new(g_str_hash, g_str_equal),
                                .by_frame.low_load = true,
                                .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                .list = g_ptr_array_new_with_free_func(g_free),
                                .strings = g_string_chunk_new(1 << 16)};
    if (report->base) {
        g_autoptr(GHashTable) first_seen = g_hash_table_new(g_str_hash, g_str_equal);
        find_rebuilt(names, report->profile, first_seen);
        find_rebuilt(names, report->base, first_seen);
        names->scripts = mt_script_pairs_new(report->profile, report->base);
    }
    return names;
}

void mt_labels_free(struct mt_labels *names)
{
    g_hash_table_unref(names->rebuilt);
    g_clear_pointer(&names->scripts, mt_script_pairs_free);
    mt_map_clear(&names->by_frame);
    g_hash_table_unref(names->by_key);
    g_ptr_array_unref(names->list);
    g_string_chunk_free(names->strings);
    g_free(names);
}

/* Drops what a compiler numbers afresh in each build: clone suffixes and Rust's hashes. */
static char *without_build_marks(const char *function)
{
    static GRegex *marks;
    if (!marks)
        marks = g_regex_new(" \\[clone [^]]*\\]|(\\.(isra|constprop|part|cold|lto_priv|llvm)(\\.\\d+)?)+$|"
                            "::h[0-9a-f]{16}\\b|(?<=\\w)\\[[0-9a-f]{12,16}\\]",
                            G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    char *plain = g_regex_replace_literal(marks, function, -1, 0, "", 0, NULL);
    return plain ? plain : g_strdup(function);
}

static char *label_of(const struct mt_labels *names, const struct mt_frame *frame)
{
    if (!names->comparing)
        return g_strdup(frame->label);
    if (mt_frame_is_interpreted(frame))
        return mt_script_pairs_label(names->scripts, frame);
    if (frame->function)
        return without_build_marks(frame->function);
    if (!frame->module)
        return g_strdup("[generated code]");
    if (g_hash_table_contains(names->rebuilt, frame->module->name))
        return g_strdup_printf("[%s]", frame->module->name);
    return g_strdup(frame->label);
}

static uint32_t intern(struct mt_labels *names, const struct mt_frame *frame)
{
    g_autofree char *label = label_of(names, frame);
    const char *file = frame->file ? frame->file : "";
    g_autofree char *key = names->label_key == MT_BY_LINE
                               ? g_strdup_printf("%u %zu %s%s", frame->line, strlen(file), file, label)
                               : g_strdup(label);
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(names->by_key, key));
    if (known)
        return known - 1;
    g_autofree char *text = mt_text_printable(label);
    struct mt_label name = {g_string_chunk_insert(names->strings, label),
                            g_string_chunk_insert(names->strings, text), frame};
    g_ptr_array_add(names->list, g_memdup2(&name, sizeof name));
    g_hash_table_insert(names->by_key, g_steal_pointer(&key), GUINT_TO_POINTER(names->list->len));
    return names->list->len - 1;
}

uint32_t mt_labels_id(struct mt_labels *names, const struct mt_frame *frame)
{
    static const struct mt_frame no_stack = {.function = "[no stack]", .label = "[no stack]"};
    if (!frame)
        frame = &no_stack;
    uint64_t *known = mt_map_claim(&names->by_frame, (uintptr_t)frame);
    if (!*known)
        *known = intern(names, frame) + 1;
    return (uint32_t)*known - 1;
}

const struct mt_label *mt_labels_get(const struct mt_labels *names, uint32_t id)
{
    return names->list->pdata[id];
}

uint32_t mt_labels_count(const struct mt_labels *names)
{
    return names->list->len;
}
