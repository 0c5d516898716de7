#include "model/baseline_frames.h"

#include <inttypes.h>

struct baseline_module {
    const struct mt_module *module;
    bool is_same_build; /* it is then the newer run's own */
};

void mt_baseline_frames_init(struct mt_baseline_frames *frames, struct mt_profile_builder *builder,
                             struct mt_symbols *symbols, const struct mt_profile *now, const json_t *modules)
{
    *frames = (struct mt_baseline_frames){builder,
                                          symbols,
                                          now,
                                          modules,
                                          g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                                          g_hash_table_new(g_str_hash, g_str_equal),
                                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (size_t i = 1; i < now->node_count[MT_STACKS_RAW]; i++) {
        const struct mt_frame *frame = now->nodes[MT_STACKS_RAW][i].frame;
        if (frame->function)
            g_hash_table_insert(frames->now_by_function, (void *)frame->function, (void *)frame);
    }
}

void mt_baseline_frames_clear(struct mt_baseline_frames *frames)
{
    g_hash_table_unref(frames->modules);
    g_hash_table_unref(frames->now_by_function);
    g_hash_table_unref(frames->known);
}

static enum mt_language language_of(const json_t *item)
{
    const char *name = json_string_value(json_object_get(item, "language"));
    enum mt_language language = MT_LANGUAGE_COUNT - 1;
    while (language && g_strcmp0(name, mt_language_name(language)) != 0)
        language--;
    return language;
}

static void note_interpreter(const struct mt_baseline_frames *frames, const struct mt_module *module,
                             const char *path)
{
    for (size_t i = 0; i < json_array_size(frames->listed_modules); i++) {
        const json_t *listed = json_array_get(frames->listed_modules, i);
        if (language_of(listed) && !g_strcmp0(json_string_value(json_object_get(listed, "path")), path))
            mt_symbols_note_interpreter(frames->symbols, module, language_of(listed), module->version, true);
    }
}

/* "" unless the path stands for just one build. */
static const char *build_id_of(const json_t *modules, const char *path)
{
    const char *found = NULL;
    for (size_t i = 0; i < json_array_size(modules); i++) {
        const char *own_path, *build_id;
        if (json_unpack(json_array_get(modules, i), "{ss ss}", "path", &own_path, "build_id", &build_id) ==
                0 &&
            g_str_equal(own_path, path))
            found = found ? "" : build_id;
    }
    return found ? found : "";
}

/* Stacks match by a module's name, which for a program need not be its file's. */
static const struct mt_module *other_build(struct mt_baseline_frames *frames, const char *path,
                                           const char *build_id)
{
    const struct mt_module *module =
        mt_symbols_module(frames->symbols, &(struct mt_module_identity){path, build_id, 0, 0});
    g_autofree char *ending = g_strconcat("/", module->name, NULL);
    for (size_t i = 0; i < frames->now->mapping_count; i++)
        if (g_str_has_suffix(frames->now->mappings[i].module->identity.path, ending))
            mt_symbols_rename(frames->symbols, module, frames->now->mappings[i].module->name);
    return module;
}

static const struct baseline_module *module_at(struct mt_baseline_frames *frames, const char *path)
{
    struct baseline_module *known = g_hash_table_lookup(frames->modules, path);
    if (known)
        return known;
    const char *build_id = build_id_of(frames->listed_modules, path);
    known = g_new0(struct baseline_module, 1);
    for (size_t i = 0; *build_id && i < frames->now->mapping_count; i++)
        if (g_str_equal(frames->now->mappings[i].module->identity.build_id, build_id))
            *known = (struct baseline_module){frames->now->mappings[i].module, true};
    if (!known->module)
        known->module = other_build(frames, path, build_id);
    note_interpreter(frames, known->module, path);
    g_array_append_vals(frames->builder->mappings, &(struct mt_mapping){.module = known->module}, 1);
    g_hash_table_insert(frames->modules, (void *)path, known);
    return known;
}

static const char *keep(const struct mt_baseline_frames *frames, const char *text)
{
    return text ? g_string_chunk_insert_const(frames->builder->strings, text) : NULL;
}

/* JSON does not say whether a function is exported, or its symbol, and both bear on simplifying. */
static const struct mt_frame *own_frame(struct mt_baseline_frames *frames, struct mt_frame frame)
{
    g_autofree char *place =
        g_strdup_printf("%s+0x%" PRIx64, frame.module ? frame.module->name : "[unknown]", frame.offset);
    frame.label = frame.function ? frame.function : keep(frames, place);
    g_autofree char *key =
        g_strdup_printf("%p %p %p %u %d %s", (const void *)frame.module, (const void *)frame.label,
                        (const void *)frame.file, frame.line, frame.inlined, place);
    struct mt_frame *known = g_hash_table_lookup(frames->known, key);
    if (known)
        return known;
    const struct mt_frame *newer =
        frame.function ? g_hash_table_lookup(frames->now_by_function, frame.function) : NULL;
    frame.exported = newer ? newer->exported : !frame.inlined;
    frame.symbol = newer ? newer->symbol : NULL;
    known = g_memdup2(&frame, sizeof frame);
    g_ptr_array_add(frames->builder->owned_arrays, known);
    g_hash_table_insert(frames->known, g_steal_pointer(&key), known);
    return known;
}

bool mt_baseline_frames_add(struct mt_baseline_frames *frames, json_t *frame, GPtrArray *stack)
{
    json_t *function, *file, *line, *path;
    json_int_t offset;
    int inlined;
    if (json_unpack(frame, "{so so so so sI sb}", "function", &function, "file", &file, "line", &line,
                    "module", &path, "offset", &offset, "inlined", &inlined) < 0)
        return false;
    const struct baseline_module *module =
        json_is_string(path) ? module_at(frames, json_string_value(path)) : NULL;
    if (module && module->is_same_build && !json_is_string(function) && !inlined) {
        /* The newer run may have a name for it, from a debug file that was installed since. */
        size_t count;
        const struct mt_frame *resolved =
            mt_symbols_resolve(frames->symbols, module->module, (uint64_t)offset, false, &count);
        for (size_t i = 0; i < count; i++)
            g_ptr_array_add(stack, (void *)&resolved[i]);
        return true;
    }
    struct mt_frame own = {.function = keep(frames, json_string_value(function)),
                           .file = keep(frames, json_string_value(file)),
                           .line = (uint32_t)json_integer_value(line),
                           .language = language_of(frame),
                           .inlined = inlined,
                           .module = module ? module->module : NULL,
                           .offset = (uint64_t)offset,
                           .function_start =
                               (uint64_t)json_integer_value(json_object_get(frame, "function_offset"))};
    bool is_named = own.language && own.function && !own.module;
    g_ptr_array_add(stack, (void *)(is_named ? mt_symbols_named(frames->symbols, own.language, own.function,
                                                                own.file, own.line)
                                             : own_frame(frames, own)));
    return true;
}
