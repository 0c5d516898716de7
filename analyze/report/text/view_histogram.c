/* view_histogram.c: power-of-two histograms, one for each allocating function. */
#include "report/labels.h"
#include "report/text/text_report.h"
#include "report/wording.h"

#include <math.h>
#include <string.h>

enum { BUCKETS = 65, BAR_WIDTH = 40 };

struct histogram {
    const char *title;
    double counts[BUCKETS], count;
    double weight; /* the metric's bytes or ns */
    double alive;
};

static void print_bars(struct mt_terminal *terminal, const struct histogram *histogram)
{
    int first = 0, last = BUCKETS - 1;
    while (histogram->counts[first] <= 0)
        first++;
    while (histogram->counts[last] <= 0)
        last--;
    mt_terminal_add(terminal, MT_DIM "%14s  ------------- Distribution ------------- count", "value");
    mt_terminal_end(terminal);
    for (int bucket = first - 1; bucket <= last + 1; bucket++) {
        double count = bucket >= first && bucket <= last ? histogram->counts[bucket] : 0;
        char bar[BAR_WIDTH + 1] = "";
        memset(bar, '@', (size_t)lround(BAR_WIDTH * count / histogram->count));
        mt_terminal_add(terminal, "%14.0f |" MT_CYAN "%-*s" MT_PLAIN " %.0f",
                        bucket > 0 ? ldexp(1, bucket - 1) : bucket, BAR_WIDTH, bar, count);
        mt_terminal_end(terminal);
    }
}

static void print_histogram(struct mt_terminal *terminal, const struct histogram *histogram)
{
    const struct mt_report *report = terminal->report;
    mt_terminal_add(terminal, MT_BOLD "%s" MT_PLAIN ": %s", histogram->title,
                    mt_terminal_count(terminal, histogram->count));
    if (report->histogram == MT_HISTOGRAM_LIFETIME)
        mt_terminal_add(terminal, " freed, %s still alive", mt_terminal_count(terminal, histogram->alive));
    else
        mt_terminal_add(terminal, " block%s, %s", round(histogram->count) == 1 ? "" : "s",
                        mt_terminal_keep(terminal, mt_wording_size(report, histogram->weight)));
    mt_terminal_wrap(terminal);
    if (histogram->count > 0)
        print_bars(terminal, histogram);
}

static struct histogram *histogram_of(const struct mt_report *report, size_t row, struct mt_labels *labels,
                                      GPtrArray *histograms)
{
    const struct mt_profile *profile = report->profile;
    uint32_t id =
        mt_labels_id(labels, profile->nodes[report->stacks][profile->rows[row].node[report->stacks]].frame);
    if (id == histograms->len) {
        struct histogram fresh = {.title = mt_labels_get(labels, id)->text};
        g_ptr_array_add(histograms, g_memdup2(&fresh, sizeof fresh));
    }
    return histograms->pdata[id];
}

static void gather(const struct mt_report *report, struct mt_labels *labels, GPtrArray *histograms,
                   struct histogram *total)
{
    const struct mt_profile *profile = report->profile;
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_amount *amount = mt_tally_row(profile, i, report->metric);
        if (!amount)
            continue;
        struct histogram *both[] = {histogram_of(report, i, labels, histograms), total};
        for (size_t k = 0; k < G_N_ELEMENTS(both); k++) {
            both[k]->weight += amount->bytes;
            both[k]->alive += profile->rows[i].amounts[MT_METRIC_RETAINED].blocks;
        }
    }
    for (const struct mt_bucket *bucket = profile->buckets;
         bucket && bucket < profile->buckets + profile->bucket_count; bucket++) {
        if (bucket->kind != report->histogram || profile->rows[bucket->row].heap != profile->heap ||
            bucket->count <= 0)
            continue;
        struct histogram *both[] = {histogram_of(report, bucket->row, labels, histograms), total};
        for (size_t k = 0; k < G_N_ELEMENTS(both); k++) {
            both[k]->counts[MIN(bucket->bucket, BUCKETS - 1)] += bucket->count;
            both[k]->count += bucket->count;
        }
    }
}

static int lightest_first(const void *first, const void *second, void *context)
{
    const struct mt_report *report = context;
    const struct histogram *a = *(struct histogram *const *)first, *b = *(struct histogram *const *)second;
    double difference = report->by_count ? a->count - b->count : a->weight - b->weight;
    return difference != 0 ? (difference > 0) - (difference < 0) : strcmp(a->title, b->title);
}

int mt_view_histogram(struct mt_terminal *terminal, G_GNUC_UNUSED struct mt_error *err)
{
    static const char *const titles[] = {"Total, size in bytes", "Total, lifetime in ns",
                                         "Total, CPU time in the allocator in ns"};
    const struct mt_report *report = terminal->report;
    struct mt_labels *labels = mt_labels_new(report, MT_BY_FUNCTION);
    g_autoptr(GPtrArray) histograms = g_ptr_array_new_with_free_func(g_free);
    struct histogram total = {.title = titles[report->histogram]};
    gather(report, labels, histograms, &total);
    g_ptr_array_sort_with_data(histograms, lightest_first, (void *)report);

    mt_terminal_heading(terminal);
    print_histogram(terminal, &total);
    guint skipped = report->limit && report->limit < histograms->len ? histograms->len - report->limit : 0;
    if (skipped) {
        mt_terminal_end(terminal);
        mt_terminal_add(terminal, MT_DIM "Lighter functions left out: %s",
                        mt_terminal_count(terminal, skipped));
        mt_terminal_end(terminal);
    }
    for (guint i = skipped; i < histograms->len; i++) {
        mt_terminal_end(terminal);
        print_histogram(terminal, histograms->pdata[i]);
    }
    mt_labels_free(labels);
    return 0;
}
