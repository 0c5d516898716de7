#include "check/process_suppressions.h"

/* Suppressions and their matcher. Processes that have the same text share one. */
struct set {
    GPtrArray *entries;
    struct mt_matcher *matcher;
    char *fault; /* why the text could not all be read; or NULL */
};

enum source { GIVEN, DEFAULTS, OWN_FILE, SOURCES };

struct mt_process_suppressions {
    struct set *given;
    struct set *inherited; /* under `check`, which leaves it to each process whether to keep that file */
    GHashTable *by_text;
    struct set *(*by_process)[SOURCES];
};

static struct set *set_of(GPtrArray *entries, const char *fault)
{
    struct set *set = g_new(struct set, 1);
    *set = (struct set){entries, mt_matcher_new(entries), g_strdup(fault)};
    return set;
}

static void free_set(void *pointer)
{
    struct set *set = pointer;
    mt_matcher_free(set->matcher);
    g_ptr_array_unref(set->entries);
    g_free(set->fault);
    g_free(set);
}

static struct set *read_set(struct mt_process_suppressions *all, const char *text, const char *origin)
{
    g_autofree char *key = g_strconcat(origin, "\n", text, NULL);
    struct set *set = g_hash_table_lookup(all->by_text, key);
    if (!set) {
        GPtrArray *entries = mt_suppressions_new();
        struct mt_error err;
        bool is_whole = mt_suppressions_parse(entries, text, origin, &err) == 0;
        set = set_of(entries, is_whole ? NULL : err.message);
        g_hash_table_insert(all->by_text, g_steal_pointer(&key), set);
    }
    return set;
}

static const char *inherited_name(const struct set *set)
{
    for (guint i = 0; i < set->entries->len; i++) {
        const struct mt_suppression *entry = set->entries->pdata[i];
        if (entry->inherited_as)
            return entry->inherited_as;
    }
    return NULL;
}

static struct set *own_file(struct mt_process_suppressions *all, struct mt_check_result *result,
                            const char *process, const struct mt_lsan_settings *settings)
{
    if (!settings->file_fault)
        return read_set(all, settings->file_text ? settings->file_text->str : "", settings->file_name);
    /* We have read it, though the process could not: it may be a pipe. */
    if (g_strcmp0(settings->file_name, inherited_name(all->inherited)) == 0)
        return all->inherited;
    if (g_strcmp0(settings->file_name, inherited_name(all->given)) != 0)
        mt_check_result_add_doubt(result, process, "cannot read the suppressions in %s: %s",
                                  settings->file_name, g_strerror(settings->file_fault));
    return NULL;
}

static void take_settings(struct mt_process_suppressions *all, struct mt_check_result *result, size_t process,
                          const struct mt_lsan_settings *settings)
{
    const char *name = result->profile->processes[process].name;
    struct set **sets = all->by_process[process];
    sets[GIVEN] = all->given;
    if (settings->default_suppressions)
        sets[DEFAULTS] = read_set(all, settings->default_suppressions->str, "__lsan_default_suppressions()");
    if (settings->file_name)
        sets[OWN_FILE] = own_file(all, result, name, settings);
    for (int source = 0; source < SOURCES; source++)
        if (sets[source] && sets[source]->fault)
            mt_check_result_add_doubt(result, name, "%s", sets[source]->fault);
    if (settings->ignored)
        mt_check_result_add_note(result, "Ignored in LSAN_OPTIONS: %s", settings->ignored->str);
}

struct mt_process_suppressions *mt_process_suppressions_new(struct mt_check_result *result,
                                                            const struct mt_check_config *config,
                                                            const struct mt_image *const *images)
{
    GPtrArray *given = g_ptr_array_new(), *inherited = g_ptr_array_new();
    for (guint i = 0; i < config->suppressions->len; i++) {
        struct mt_suppression *entry = config->suppressions->pdata[i];
        g_ptr_array_add(entry->inherited_as && config->rules->judge ? inherited : given, entry);
    }
    struct mt_process_suppressions *all = g_new(struct mt_process_suppressions, 1);
    *all = (struct mt_process_suppressions){
        .given = set_of(given, NULL),
        .inherited = set_of(inherited, NULL),
        .by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_set),
        .by_process = g_malloc0_n(result->profile->process_count, sizeof *all->by_process),
    };
    for (size_t i = 0; i < result->profile->process_count; i++)
        if (result->judged[i])
            take_settings(all, result, i, &images[i]->lsan);
    return all;
}

enum mt_hiding mt_process_suppressions_apply(struct mt_process_suppressions *suppressions, size_t process,
                                             const struct mt_leak_stack *stack)
{
    enum mt_hiding most = MT_NOT_HIDDEN;
    for (int source = 0; source < SOURCES; source++) {
        const struct set *set = suppressions->by_process[process][source];
        enum mt_hiding hiding = set ? mt_matcher_apply(set->matcher, stack) : MT_NOT_HIDDEN;
        most = MAX(most, hiding);
    }
    return most;
}

static void add_used_origins(G_GNUC_UNUSED void *key, void *set, void *origins)
{
    const GPtrArray *entries = ((struct set *)set)->entries;
    for (guint i = 0; i < entries->len; i++) {
        const struct mt_suppression *entry = entries->pdata[i];
        if (entry->used)
            g_hash_table_add(origins, entry->origin);
    }
}

void mt_process_suppressions_finish(struct mt_process_suppressions *suppressions)
{
    /* An inherited entry is used through the processes' copies of it. */
    g_autoptr(GHashTable) origins = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_foreach(suppressions->by_text, add_used_origins, origins);
    for (guint i = 0; i < suppressions->inherited->entries->len; i++) {
        struct mt_suppression *entry = suppressions->inherited->entries->pdata[i];
        entry->used |= g_hash_table_contains(origins, entry->origin);
    }
    free_set(suppressions->given);
    free_set(suppressions->inherited);
    g_hash_table_unref(suppressions->by_text);
    g_free(suppressions->by_process);
    g_free(suppressions);
}
