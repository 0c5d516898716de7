/* firefox_threads.c: each process as one thread of the viewer. Its samples are the report's metric. Its
 * allocations are cohorts: all the blocks of a stack that came and went at the same moments act as
 * one block. */
#include "report/export/firefox.h"
#include "report/wording.h"

#include <math.h>

struct firefox_event {
    double time_ms, weight, stack, address, thread;
};

struct firefox_thread {
    GArray *samples, *allocations; /* of struct firefox_event */
};

struct history {
    const struct mt_firefox *firefox;
    struct firefox_thread *threads;
    double next_address, carry, kept_carry;
};

static double in_ms(uint64_t ns)
{
    return (double)ns / 1e6;
}

/* `freed_ms` is NaN for a block that is kept. */
static void add_block(struct history *history, const struct mt_row *row, double bytes, double born_ms,
                      double freed_ms)
{
    const struct mt_firefox *firefox = history->firefox;
    double weight = (double)mt_tally_round(bytes, isnan(freed_ms) ? &history->kept_carry : &history->carry);
    if (weight <= 0)
        return;
    struct firefox_event event = {born_ms, weight, row->node[firefox->report->stacks],
                                  history->next_address += 16, firefox->profile->processes[row->process].pid};
    GArray *allocations = history->threads[row->process].allocations;
    g_array_append_val(allocations, event);
    event.time_ms = freed_ms;
    event.weight = -weight;
    if (!isnan(freed_ms))
        g_array_append_val(allocations, event);
}

/* Cohorts cover the whole run, whatever --since and --until say. */
static size_t usable_cohorts(const struct mt_profile *profile)
{
    return profile->since_ns || profile->until_ns < profile->duration_ns ? 0 : profile->cohort_count;
}

/* Cohorts tell when the retained blocks came only if the moment asked about is the end. Blocks that lived
 * between two moments are in no cohort, and are put at their process's start so that totals hold. */
static void add_history(struct history *history)
{
    const struct mt_profile *profile = history->firefox->profile;
    const struct mt_cohort *cohorts = profile->cohorts;
    g_autofree double *kept = g_new0(double, profile->row_count + 1),
                      *freed = g_new0(double, profile->row_count + 1);
    for (size_t i = 0; i < usable_cohorts(profile); i++)
        if (cohorts[i].died == profile->moment_count)
            kept[cohorts[i].row] += cohorts[i].amount.bytes;
    for (size_t i = 0; i < profile->row_count; i++)
        if (profile->at_ns < profile->duration_ns ||
            fabs(kept[i] - profile->rows[i].amounts[MT_METRIC_RETAINED].bytes) >= 0.5)
            kept[i] = 0;
    for (size_t i = 0; i < usable_cohorts(profile); i++) {
        const struct mt_cohort *cohort = &cohorts[i];
        bool is_kept = cohort->died == profile->moment_count;
        if (is_kept ? kept[cohort->row] == 0 : profile->moments[cohort->died].time_ns > profile->at_ns)
            continue;
        add_block(history, &profile->rows[cohort->row], cohort->amount.bytes,
                  in_ms(profile->moments[cohort->from].time_ns),
                  is_kept ? NAN : in_ms(profile->moments[cohort->died].time_ns));
        freed[cohort->row] += is_kept ? 0 : cohort->amount.bytes;
    }
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        double retained = row->amounts[MT_METRIC_RETAINED].bytes,
               start_ms = in_ms(profile->processes[row->process].start_ns);
        if (kept[i] == 0)
            add_block(history, row, retained, in_ms(profile->at_ns), NAN);
        add_block(history, row, fmax(row->amounts[MT_METRIC_ALLOCATED].bytes - retained - freed[i], 0),
                  start_ms, start_ms);
    }
}

static void add_samples(const struct mt_firefox *firefox, struct firefox_thread *threads)
{
    const struct mt_report *report = firefox->report;
    const struct mt_profile *profile = firefox->profile;
    bool is_time = report->metric == MT_METRIC_CPU && !report->by_count;
    double carry = 0;
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_amount *amount = mt_tally_row(profile, i, report->metric);
        double weight = amount ? (double)mt_tally_round(mt_tally_weight(report, amount), &carry) : 0;
        struct firefox_event event = {.time_ms = in_ms(profile->at_ns),
                                      .weight = is_time ? weight / 1e6 : weight,
                                      .stack = profile->rows[i].node[report->stacks]};
        if (weight != 0)
            g_array_append_val(threads[profile->rows[i].process].samples, event);
    }
}

static int by_time(const void *first, const void *second)
{
    const struct firefox_event *a = first, *b = second;
    return (a->time_ms > b->time_ms) - (a->time_ms < b->time_ms);
}

/* Leaves the table open for more columns. */
static void print_events(FILE *out, const char *name, GArray *events, const char *weight_type)
{
    g_array_sort(events, by_time);
    fprintf(out, ",\n\"%s\": {\"length\": %u, \"weightType\": \"%s\"", name, events->len, weight_type);
    mt_firefox_print_column(out, "time", events, offsetof(struct firefox_event, time_ms));
    mt_firefox_print_column(out, "weight", events, offsetof(struct firefox_event, weight));
    mt_firefox_print_column(out, "stack", events, offsetof(struct firefox_event, stack));
}

static json_t *markers_json(struct mt_firefox *firefox, size_t count)
{
    json_t *names = json_array(), *starts = json_array(), *ends = json_array(), *zeros = json_array();
    json_t *data = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct mt_mark *mark = &firefox->profile->marks[i];
        uint32_t name = mt_string_table_add_printable(&firefox->strings, mark->name);
        json_array_append_new(names, json_integer(name));
        json_array_append_new(starts, json_real(in_ms(mark->time_ns)));
        json_array_append_new(ends, json_null());
        json_array_append_new(zeros, json_integer(0));
        json_array_append_new(
            data, json_pack("{ss ss}", "type", "Mark", "text", firefox->strings.texts->pdata[name]));
    }
    return json_pack("{si so so so sO so so}", "length", (int)count, "name", names, "startTime", starts,
                     "endTime", ends, "phase", zeros, "category", zeros, "data", data);
}

static void print_thread(struct mt_firefox *firefox, size_t index, const struct firefox_thread *thread)
{
    const struct mt_report *report = firefox->report;
    const struct mt_process *process = &firefox->profile->processes[index];
    g_autofree char *program = mt_wording_program(process), *pid = g_strdup_printf("%d", process->pid);
    g_autofree char *tid = g_strdup_printf("%d.%zu", process->pid, index); /* an exec keeps the pid */
    FILE *out = firefox->out;
    fputs(index ? ",\n{" : "{", out);
    mt_json_print_members(json_pack("{ss ss ss sb ss ss sf sn sf sn s[] so}", "name", program, "processName",
                                    program, "processType", "default", "isMainThread", true, "pid", pid,
                                    "tid", tid, "processStartupTime", in_ms(process->start_ns),
                                    "processShutdownTime", "registerTime", in_ms(process->start_ns),
                                    "unregisterTime", "pausedRanges", "markers",
                                    markers_json(firefox, index ? 0 : firefox->profile->mark_count)),
                          out);
    print_events(out, "samples", thread->samples,
                 report->by_count                  ? "samples"
                 : report->metric == MT_METRIC_CPU ? "tracing-ms"
                                                   : "bytes");
    if (thread->allocations->len) {
        fputc('}', out);
        print_events(out, "nativeAllocations", thread->allocations, "bytes");
        mt_firefox_print_column(out, "memoryAddress", thread->allocations,
                                offsetof(struct firefox_event, address));
        mt_firefox_print_column(out, "threadId", thread->allocations, offsetof(struct firefox_event, thread));
    }
    fputs("}}", out);
}

void mt_firefox_print_threads(struct mt_firefox *firefox)
{
    size_t count = firefox->profile->process_count;
    g_autofree struct firefox_thread *threads = g_new0(struct firefox_thread, count + 1);
    for (size_t i = 0; i < count; i++)
        threads[i] = (struct firefox_thread){g_array_new(FALSE, FALSE, sizeof(struct firefox_event)),
                                             g_array_new(FALSE, FALSE, sizeof(struct firefox_event))};
    if (count)
        add_samples(firefox, threads);
    if (count && !firefox->report->base)
        add_history(&(struct history){.firefox = firefox, .threads = threads});
    fputs(",\n\"threads\": [", firefox->out);
    for (size_t i = 0; i < count; i++) {
        print_thread(firefox, i, &threads[i]);
        g_array_unref(threads[i].samples);
        g_array_unref(threads[i].allocations);
    }
    fputc(']', firefox->out);
}
