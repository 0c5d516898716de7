/* symbols.c: remembers modules and frames, and chooses between embedded names and local files. */
#include "symbols/roles.h"
#include "symbols/short_name.h"
#include "symbols/symbols_private.h"

#include <inttypes.h>

static guint hash_resolution(const void *key)
{
    return g_int64_hash(&((const struct mt_resolution *)key)->offset);
}

static gboolean is_same_address(const void *left, const void *right)
{
    const struct mt_resolution *a = left, *b = right;
    return a->offset == b->offset && a->interrupted == b->interrupted;
}

static GHashTable *new_resolution_set(void)
{
    return g_hash_table_new_full(hash_resolution, is_same_address, g_free, NULL);
}

struct mt_resolution *mt_resolution_new(uint64_t offset, bool interrupted, size_t count)
{
    struct mt_resolution *resolution = g_malloc0(sizeof *resolution + count * sizeof(struct mt_frame));
    resolution->offset = offset;
    resolution->interrupted = interrupted;
    resolution->count = count;
    return resolution;
}

static guint hash_named(const void *key)
{
    const struct mt_frame *frame = key;
    return (g_direct_hash(frame->function) * 31 + g_direct_hash(frame->file)) * 31 + frame->line;
}

static gboolean is_same_named(const void *left, const void *right)
{
    const struct mt_frame *a = left, *b = right;
    return a->function == b->function && a->file == b->file && a->line == b->line &&
           a->language == b->language;
}

static guint hash_unnamed(const void *key)
{
    return hash_named(key) * 31 + g_int64_hash(&((const struct mt_frame *)key)->offset);
}

static gboolean is_same_unnamed(const void *left, const void *right)
{
    const struct mt_frame *a = left, *b = right;
    return a->module == b->module && a->offset == b->offset && is_same_named(a, b);
}

static void free_module(void *data)
{
    struct mt_module_entry *entry = data;
    mt_module_reader_close(entry->reader);
    g_hash_table_unref(entry->embedded);
    g_hash_table_unref(entry->resolved);
    g_free(entry);
}

struct mt_symbols *mt_symbols_new(const struct mt_symbols_options *options)
{
    struct mt_symbols *symbols = g_new0(struct mt_symbols, 1);
    symbols->names = mt_symbol_names_new();
    symbols->locator = mt_locator_new(options);
    symbols->modules = g_ptr_array_new_with_free_func(free_module);
    symbols->modules_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    symbols->outside_modules = new_resolution_set();
    symbols->named = g_hash_table_new_full(hash_named, is_same_named, g_free, NULL);
    symbols->namesakes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    symbols->unnamed_functions = g_hash_table_new_full(hash_unnamed, is_same_unnamed, g_free, NULL);
    symbols->simplified_frames = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    symbols->lineless_frames = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    symbols->short_names = g_hash_table_new(NULL, NULL);
    symbols->roles = g_hash_table_new(NULL, NULL);
    return symbols;
}

void mt_symbols_look_in_process(struct mt_symbols *symbols, int pid)
{
    mt_locator_add_process(symbols->locator, pid);
}

void mt_symbols_free(struct mt_symbols *symbols)
{
    if (!symbols)
        return;
    g_hash_table_unref(symbols->roles);
    g_hash_table_unref(symbols->short_names);
    g_hash_table_unref(symbols->simplified_frames);
    g_hash_table_unref(symbols->lineless_frames);
    g_hash_table_unref(symbols->unnamed_functions);
    g_hash_table_unref(symbols->named);
    g_hash_table_unref(symbols->namesakes);
    g_hash_table_unref(symbols->outside_modules);
    g_hash_table_unref(symbols->modules_by_key);
    g_ptr_array_unref(symbols->modules);
    mt_locator_free(symbols->locator);
    mt_symbol_names_free(symbols->names);
    g_free(symbols);
}

const struct mt_module *mt_symbols_module(struct mt_symbols *symbols,
                                          const struct mt_module_identity *identity)
{
    struct mt_module_identity own = *identity;
    own.path = mt_symbol_names_intern(symbols->names, identity->path);
    own.build_id = mt_symbol_names_intern(symbols->names, identity->build_id);
    g_autofree char *key = g_strdup_printf("%p %p %" PRIu64 " %" PRIu64, (const void *)own.path,
                                           (const void *)own.build_id, own.file_bytes, own.mtime_ns);
    struct mt_module_entry *entry = g_hash_table_lookup(symbols->modules_by_key, key);
    if (entry)
        return &entry->module;
    const char *slash = strrchr(own.path, '/');
    entry = g_new0(struct mt_module_entry, 1);
    entry->module = (struct mt_module){.identity = own, .name = slash ? slash + 1 : own.path};
    entry->embedded = new_resolution_set();
    entry->resolved = new_resolution_set();
    g_ptr_array_add(symbols->modules, entry);
    g_hash_table_insert(symbols->modules_by_key, g_steal_pointer(&key), entry);
    return &entry->module;
}

void mt_symbols_rename(struct mt_symbols *symbols, const struct mt_module *module, const char *name)
{
    ((struct mt_module_entry *)module)->module.name = mt_symbol_names_intern(symbols->names, name);
}

void mt_symbols_note_interpreter(struct mt_symbols *symbols, const struct mt_module *module,
                                 enum mt_language language, const char *version, bool has_frames)
{
    struct mt_module *own = &((struct mt_module_entry *)module)->module;
    own->language = language;
    own->version = mt_symbol_names_intern(symbols->names, version);
    own->has_frames |= has_frames;
}

struct mt_module_reader *mt_symbols_reader(struct mt_symbols *symbols, struct mt_module_entry *entry)
{
    if (!entry->reader)
        entry->reader = mt_module_reader_open(&entry->module.identity, symbols->locator, symbols->names);
    return entry->reader;
}

/* A return address may already be the next line's, or the next function's. */
static uint64_t address_of(const struct mt_resolution *resolution)
{
    return resolution->interrupted ? resolution->offset : resolution->offset - 1;
}

static struct mt_resolution *read_from_files(struct mt_module_reader *reader, const struct mt_resolution *key)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mt_frame));
    const char *problem = mt_module_reader_describe(reader, address_of(key), frames);
    struct mt_resolution *resolution = mt_resolution_new(key->offset, key->interrupted, frames->len);
    memcpy(resolution->frames, frames->data, frames->len * sizeof(struct mt_frame));
    resolution->problem = problem;
    resolution->state = mt_module_reader_state(reader);
    /* Once this is embedded, the missing part must still win when it turns up. */
    if (problem && resolution->state == MT_MODULE_DEBUG_INFO)
        resolution->state = resolution->frames->function ? MT_MODULE_SYMBOLS : MT_MODULE_STRIPPED;
    return resolution;
}

/* NULL unless local files give a better answer than the embedded one. */
static struct mt_resolution *improve(struct mt_symbols *symbols, struct mt_module_entry *entry,
                                     struct mt_resolution *embedded)
{
    if (embedded->state == MT_MODULE_DEBUG_INFO)
        return NULL;
    struct mt_module_reader *reader = mt_symbols_reader(symbols, entry);
    if (mt_module_state_is_better(mt_module_reader_state(reader), embedded->state)) {
        struct mt_resolution *local = read_from_files(reader, embedded);
        if (!mt_module_state_is_better(embedded->state, local->state))
            return local;
        g_free(local);
    }
    /* Release 1.0 embedded no bounds. */
    struct mt_frame *outermost = &embedded->frames[embedded->count - 1];
    if (!outermost->function && !outermost->function_start)
        outermost->function_start = mt_module_reader_function_start(reader, address_of(embedded));
    return NULL;
}

static struct mt_resolution *resolve_in_module(struct mt_symbols *symbols, struct mt_module_entry *entry,
                                               const struct mt_resolution *key)
{
    struct mt_resolution *embedded = g_hash_table_lookup(entry->embedded, key);
    struct mt_resolution *resolution = embedded ? improve(symbols, entry, embedded)
                                                : read_from_files(mt_symbols_reader(symbols, entry), key);
    if (!resolution) {
        g_hash_table_steal(entry->embedded, key);
        resolution = embedded;
    }
    if (!entry->module.problem)
        entry->module.problem = resolution->problem;

    /* A module is reported by its worst answer, since that is the one which needs explaining. */
    if (entry->module.state == MT_MODULE_UNREAD ||
        mt_module_state_is_better(entry->module.state, resolution->state))
        entry->module.state = resolution->state;
    return resolution;
}

static const char *unnamed_label(struct mt_symbols *symbols, const struct mt_module *module, uint64_t offset)
{
    g_autofree char *label = g_strdup_printf("%s+0x%" PRIx64, module ? module->name : "[unknown]", offset);
    return mt_symbol_names_intern(symbols->names, label);
}

static struct mt_resolution *resolve(struct mt_symbols *symbols, const struct mt_module *module,
                                     uint64_t offset, bool interrupted)
{
    struct mt_module_entry *entry = (struct mt_module_entry *)module;
    GHashTable *resolved = entry ? entry->resolved : symbols->outside_modules;
    struct mt_resolution key = {.offset = offset, .interrupted = interrupted};
    struct mt_resolution *resolution = g_hash_table_lookup(resolved, &key);
    if (!resolution) {
        resolution =
            entry ? resolve_in_module(symbols, entry, &key) : mt_resolution_new(offset, interrupted, 1);
        for (size_t i = 0; i < resolution->count; i++) {
            struct mt_frame *frame = &resolution->frames[i];
            frame->module = module;
            frame->offset = offset;
            frame->inlined = i + 1 < resolution->count;
            frame->label = frame->function ? frame->function : unnamed_label(symbols, module, offset);
        }
        g_hash_table_add(resolved, resolution);
    }
    return resolution;
}

/* Older traces did not embed this, and its absence must not make their module seem missing. */
static const struct mt_frame *frames_as_return(struct mt_symbols *symbols, struct mt_module_entry *entry,
                                               const struct mt_resolution *interrupted)
{
    struct mt_resolution key = {.offset = interrupted->offset};
    bool is_known = !interrupted->embedded || g_hash_table_contains(entry->embedded, &key) ||
                    g_hash_table_contains(entry->resolved, &key);
    return is_known ? resolve(symbols, &entry->module, key.offset, false)->frames : NULL;
}

const struct mt_frame *mt_symbols_resolve(struct mt_symbols *symbols, const struct mt_module *module,
                                          uint64_t offset, bool interrupted, size_t *count)
{
    struct mt_resolution *resolution = resolve(symbols, module, offset, interrupted);
    if (interrupted && module)
        resolution->frames[resolution->count - 1].as_return =
            frames_as_return(symbols, (struct mt_module_entry *)module, resolution);
    *count = resolution->count;
    return resolution->frames;
}

static const char *short_name_of(struct mt_symbols *symbols, const struct mt_frame *frame)
{
    /* A name given at run time follows no grammar that we know. */
    if (!frame->function || !frame->module)
        return frame->function;
    const char *name = g_hash_table_lookup(symbols->short_names, frame->function);
    if (!name) {
        g_autofree char *shortened = mt_short_name(frame->function);
        name = mt_symbol_names_intern(symbols->names, shortened);
        g_hash_table_insert(symbols->short_names, (void *)frame->function, (void *)name);
    }
    return name;
}

static const struct mt_frame *whole_function(struct mt_symbols *symbols, const struct mt_frame *frame)
{
    struct mt_frame wanted = *frame;
    wanted.offset = frame->function_start;
    struct mt_frame *function = g_hash_table_lookup(symbols->unnamed_functions, &wanted);
    if (!function) {
        function = g_memdup2(&wanted, sizeof wanted);
        function->label = unnamed_label(symbols, frame->module, wanted.offset);
        g_hash_table_add(symbols->unnamed_functions, function);
    }
    return function;
}

const struct mt_frame *mt_symbols_simplify(struct mt_symbols *symbols, const struct mt_frame *frame)
{
    if (!frame->function && frame->function_start)
        return whole_function(symbols, frame);
    const char *name = short_name_of(symbols, frame);
    if (name == frame->function)
        return frame;
    struct mt_frame *simple = g_hash_table_lookup(symbols->simplified_frames, frame);
    if (!simple) {
        simple = g_memdup2(frame, sizeof *frame);
        simple->function = simple->label = name;
        g_hash_table_insert(symbols->simplified_frames, (void *)frame, simple);
    }
    return simple;
}

const struct mt_frame *mt_symbols_without_line(struct mt_symbols *symbols, const struct mt_frame *frame)
{
    struct mt_frame *plain = g_hash_table_lookup(symbols->lineless_frames, frame);
    if (!plain) {
        plain = g_memdup2(frame, sizeof *frame);
        plain->line = 0;
        plain->inlined = false;
        g_hash_table_insert(symbols->lineless_frames, (void *)frame, plain);
    }
    return plain;
}

enum mt_frame_role mt_symbols_role(struct mt_symbols *symbols, const struct mt_frame *frame)
{
    int known = GPOINTER_TO_INT(g_hash_table_lookup(symbols->roles, frame));
    if (known)
        return (enum mt_frame_role)(known - 1);
    enum mt_frame_role role = mt_role_of(frame, short_name_of(symbols, frame));
    g_hash_table_insert(symbols->roles, (void *)frame, GINT_TO_POINTER(role + 1));
    return role;
}
