/* html_facts.c: what the page knows besides stacks. Facts in page/types.d.ts gives the shape. */
#include "base/text.h"
#include "report/html/html.h"
#include "report/wording.h"

#include <math.h>

/* Frees the text. */
static json_t *taken_json(char *text)
{
    json_t *value = json_string(text);
    g_free(text);
    return value;
}

static json_t *printable_json(const char *text)
{
    return taken_json(mt_text_printable(text ? text : ""));
}

static json_t *heaps_json(const struct mt_heap *heaps, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_pack("{so sb sf sf sf sf}", "name", printable_json(heaps[i].name),
                                               "exact", heaps[i].exact, "unseenBytes", heaps[i].unseen_bytes,
                                               "unseenNs", heaps[i].unseen_cpu_ns, "mostBytes",
                                               fmin(heaps[i].most_bytes, 0x1p63), "peakNs",
                                               (double)heaps[i].peak_ns));
    return array;
}

static json_t *process_json(const struct mt_process *process)
{
    json_t *meta = json_array();
    for (const char *const *pair = process->meta; pair && *pair; pair += 2) {
        g_autofree char *item = g_strconcat(pair[0], "=", pair[1], NULL);
        json_array_append_new(meta, printable_json(item));
    }
    return json_pack(
        "{si so so so so sf so so sf}", "pid", process->pid, "name", taken_json(mt_wording_program(process)),
        "command", taken_json(mt_wording_command(process)), "ending", taken_json(mt_wording_ending(process)),
        "allocator", printable_json(process->allocator), "rssBytes", process->rss.resident_bytes, "meta",
        meta, "heaps", heaps_json(process->heaps, process->heap_count), "merged",
        (double)(process->merged.images - process->merged.replaced));
}

static void add_times(json_t *facts, const struct mt_profile *profile)
{
    json_t *marks = json_array(), *moments = json_array(), *timeline = json_array();
    for (size_t i = 0; i < profile->mark_count; i++)
        json_array_append_new(marks, json_pack("{so sf}", "name", printable_json(profile->marks[i].name),
                                               "ns", (double)profile->marks[i].time_ns));
    for (size_t i = 0; i < profile->moment_count; i++)
        json_array_append_new(moments, json_pack("{so sf}", "when", printable_json(profile->moments[i].when),
                                                 "ns", (double)profile->moments[i].time_ns));
    for (size_t i = 0; i < profile->point_count; i++) {
        const struct mt_point *point = &profile->timeline[i];
        json_array_append_new(timeline, json_pack("{sf sf sf sf}", "ns", (double)point->time_ns, "heap",
                                                  point->heap_bytes, "heapMax", point->heap_max_bytes, "rss",
                                                  point->rss_bytes));
    }
    json_object_update_new(facts,
                           json_pack("{so so so sf sf sf}", "marks", marks, "moments", moments, "timeline",
                                     timeline, "durationNs", (double)profile->duration_ns, "sinceNs",
                                     (double)profile->since_ns, "untilNs", (double)profile->until_ns));
}

/* Appends each of the values, which end in NULL, after the option if there is one. */
static json_t *add_words(json_t *words, const char *option, const char *const *values)
{
    for (; values && *values; values++) {
        if (option)
            json_array_append_new(words, json_string(option));
        json_array_append_new(words, printable_json(*values));
    }
    return words;
}

static json_t *paths_json(const char *option, const GPtrArray *paths)
{
    json_t *words = json_array();
    for (guint i = 0; paths && i < paths->len; i++)
        add_words(words, option, (const char *const[]){paths->pdata[i], NULL});
    return words;
}

static json_t *words_json(const struct mt_report *report)
{
    const struct mt_query *query = report->query ? report->query : &(struct mt_query){0};
    g_autofree char *pid = query->pid ? g_strdup_printf("%d", query->pid) : NULL;
    const char *const options[][3] = {
        {"--pid", pid},
        {"--exe", query->exe_glob},
        {"--thread", query->thread_glob},
        {"--focus", query->focus_regex},
        {"--ignore", query->ignore_regex},
    };
    json_t *filters = add_words(json_array(), "--alloc-fn", query->alloc_fn_regexes);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        add_words(filters, options[i][0], &options[i][1]);
    json_t *times = json_pack("{so so so}", "at", printable_json(query->at), "since",
                              printable_json(query->since), "until", printable_json(query->until));
    return json_pack("{so so so so}", "filters", filters, "times", times, "traces",
                     paths_json(NULL, report->trace_paths), "base", paths_json("--base", report->base_paths));
}

/* By heap and then by metric: what a reader must know before trusting those figures. */
static json_t *caveats_json(const struct mt_report *report)
{
    json_t *by_heap = json_array();
    struct mt_profile profile = *report->profile;
    struct mt_report view = {.profile = &profile};
    for (profile.heap = 0; profile.heap < profile.heap_count; profile.heap++) {
        json_t *by_metric = json_object();
        for (view.metric = 0; view.metric < MT_METRIC_COUNT; view.metric++) {
            g_auto(GStrv) caveats = mt_wording_caveats(&view);
            json_object_set_new(by_metric, mt_metric_names[view.metric],
                                add_words(json_array(), NULL, (const char *const *)caveats));
        }
        json_array_append_new(by_heap, by_metric);
    }
    return by_heap;
}

static json_t *first_view_json(const struct mt_report *report)
{
    return json_pack("{ss ss sb sb sb so}", "metric", mt_metric_names[report->metric], "stacks",
                     mt_stack_style_names[report->stacks], "count", report->by_count, "icicle",
                     report->icicle, "forward", report->forward, "butterfly",
                     printable_json(report->function));
}

json_t *mt_html_facts(const struct mt_report *report)
{
    const struct mt_profile *profile = report->profile, *base = report->base;
    json_t *processes = json_array(), *warnings = add_words(json_array(), NULL, profile->warnings);
    for (size_t i = 0; i < profile->process_count; i++)
        json_array_append_new(processes, process_json(&profile->processes[i]));
    for (const char *const *warning = base ? base->warnings : NULL; warning && *warning; warning++) {
        g_autofree char *text = g_strconcat("In the base: ", *warning, NULL);
        json_array_append_new(warnings, printable_json(text));
    }
    json_t *base_facts = base ? json_pack("{so so}", "name", printable_json(base->name), "heaps",
                                          heaps_json(base->heaps, base->heap_count))
                              : NULL;
    json_t *facts =
        json_pack("{so so sb sb so so so so si so? so}", "name", printable_json(profile->name), "words",
                  words_json(report), "hasTiming", profile->has_timing, "hasVerdicts", profile->has_verdicts,
                  "warnings", warnings, "caveats", caveats_json(report), "processes", processes, "heaps",
                  heaps_json(profile->heaps, profile->heap_count), "heap", (int)profile->heap, "base",
                  base_facts, "first", first_view_json(report));
    add_times(facts, profile);
    return facts;
}
