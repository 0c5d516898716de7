/* html_caveats.c: the command line's caveats, for each process, heap and metric that a page can show. */
#include "report/html/html.h"
#include "report/wording.h"

/* By heap and then by metric. */
static json_t *set_json(const struct mt_report *report, struct mt_profile profile)
{
    json_t *by_heap = json_array();
    struct mt_report view = {.profile = &profile, .query = report->query};
    for (profile.heap = 0; profile.heap < profile.heap_count; profile.heap++) {
        json_t *by_metric = json_object();
        for (view.metric = 0; view.metric < MT_METRIC_COUNT; view.metric++) {
            g_auto(GStrv) caveats = mt_wording_caveats(&view);
            json_t *lines = json_array();
            for (char **line = caveats; *line; line++)
                json_array_append_new(lines, json_string(*line));
            json_object_set_new(by_metric, mt_metric_names[view.metric], lines);
        }
        json_array_append_new(by_heap, by_metric);
    }
    return by_heap;
}

static void add_own_heap(struct mt_heap *heap, const struct mt_process *process)
{
    for (const struct mt_heap *own = process->heaps; own < process->heaps + process->heap_count; own++) {
        if (!g_str_equal(own->name, heap->name))
            continue;
        heap->exact &= own->exact;
        heap->peak_doubt_bytes += own->peak_doubt_bytes;
        for (int metric = 0; metric < MT_METRIC_COUNT; metric++)
            mt_amount_add(&heap->totals[metric], &own->totals[metric]);
    }
}

/* As --pid would give them. `processes` holds that pid's struct mt_process. */
static json_t *set_of_pid(const struct mt_report *report, const GArray *processes)
{
    struct mt_profile profile = *report->profile;
    g_autofree struct mt_heap *heaps = g_new(struct mt_heap, profile.heap_count);
    profile.processes = (const struct mt_process *)processes->data;
    profile.process_count = processes->len;
    for (size_t i = 0; i < profile.heap_count; i++) {
        heaps[i] =
            (struct mt_heap){.name = profile.heaps[i].name, .number = profile.heaps[i].number, .exact = true};
        for (size_t k = 0; k < profile.process_count; k++)
            add_own_heap(&heaps[i], &profile.processes[k]);
    }
    profile.heaps = heaps;
    return set_json(report, profile);
}

static GHashTable *processes_by_pid(const struct mt_profile *profile)
{
    GHashTable *by_pid = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < profile->process_count; i++) {
        void *pid = GINT_TO_POINTER(profile->processes[i].pid);
        if (!g_hash_table_contains(by_pid, pid))
            g_hash_table_insert(by_pid, pid, g_array_new(FALSE, FALSE, sizeof(struct mt_process)));
        g_array_append_vals(g_hash_table_lookup(by_pid, pid), &profile->processes[i], 1);
    }
    return by_pid;
}

/* Takes `set`, and returns its place in `sets`. Most processes have the same caveats. */
static size_t place_of(json_t *sets, json_t *set)
{
    size_t place = 0;
    while (place < json_array_size(sets) && !json_equal(json_array_get(sets, place), set))
        place++;
    if (place == json_array_size(sets))
        json_array_append(sets, set);
    json_decref(set);
    return place;
}

json_t *mt_html_caveats(const struct mt_report *report)
{
    const struct mt_profile *profile = report->profile;
    json_t *sets = json_pack("[o]", set_json(report, *profile)), *places = json_object();
    g_autoptr(GHashTable) by_pid = processes_by_pid(profile);
    for (size_t i = 0; i < profile->process_count; i++) {
        int pid = profile->processes[i].pid;
        g_autofree char *key = g_strdup_printf("%d", pid);
        if (!pid || json_object_get(places, key))
            continue;
        json_t *set = set_of_pid(report, g_hash_table_lookup(by_pid, GINT_TO_POINTER(pid)));
        json_object_set_new(places, key, json_integer((json_int_t)place_of(sets, set)));
    }
    return json_pack("{so so}", "sets", sets, "byPid", places);
}
