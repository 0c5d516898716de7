#include "reading.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

void reading_open(struct reading *reading, const void *data, size_t bytes)
{
    /* Under this root no module is found, whatever paths the bytes name. */
    struct mt_symbols_options options = {.sysroot = "/dev/null"};
    *reading =
        (struct reading){.fd = memfd_create("trace", MFD_CLOEXEC), .symbols = mt_symbols_new(&options)};
    if (write(reading->fd, data, bytes) != (ssize_t)bytes)
        g_error("cannot write a trace to memory");
    g_snprintf(reading->path, sizeof reading->path, "/proc/self/fd/%d", reading->fd);
    const char *path = reading->path;
    reading->rc = mt_runs_open(&path, 1, reading->symbols, &reading->runs, &reading->error);
}

void reading_open_built(struct reading *reading, struct builder *builder)
{
    GByteArray *file = builder_finish(builder);
    reading_open(reading, file->data, file->len);
    builder_free(builder);
}

void reading_close(struct reading *reading)
{
    mt_profile_free(reading->profile);
    mt_runs_close(reading->runs);
    mt_symbols_free(reading->symbols);
    close(reading->fd);
}

const struct mt_profile *reading_query(struct reading *reading, const struct mt_query *query)
{
    g_clear_pointer(&reading->profile, mt_profile_free);
    if (reading->runs)
        reading->rc = mt_profile_build(reading->runs, query, &reading->profile, &reading->error);
    return reading->profile;
}

static bool stack_is(const struct mt_node *nodes, uint32_t node, const char *stack)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; node; node = nodes[node].parent)
        g_string_prepend(g_string_prepend(text, text->len ? ";" : ""), nodes[node].frame->label);
    return g_str_equal(text->str, stack);
}

struct mt_amount profile_sum(const struct mt_profile *profile, enum mt_metric metric,
                             enum mt_stack_style style, const char *stack)
{
    struct mt_amount sum = {0};
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        if (row->heap == profile->heap &&
            (!stack || stack_is(profile->nodes[style], row->node[style], stack)))
            mt_amount_add(&sum, mt_row_amount(row, metric));
    }
    return sum;
}

bool profile_warns(const struct mt_profile *profile, const char *words)
{
    for (const char *const *line = profile->warnings; *line; line++)
        if (strstr(*line, words))
            return true;
    return false;
}

void profile_check(const struct mt_profile *profile)
{
    g_assert(profile->complete || profile->warnings[0]);
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        g_assert(row->process < profile->process_count && row->heap < profile->heap_count);
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            g_assert(row->node[style] > 0 && row->node[style] < profile->node_count[style] &&
                     row->origin[style] < profile->node_count[style]);
        for (int metric = 0; metric < MT_METRIC_COUNT; metric++) {
            double low, high;
            mt_amount_interval(mt_row_amount(row, metric), &profile->heaps[row->heap], &low, &high);
            g_assert(isfinite(high) && low >= 0 && low <= high && mt_row_amount(row, metric)->blocks >= 0);
        }
    }
    for (size_t i = 0; i < profile->cohort_count; i++)
        g_assert(profile->cohorts[i].row < profile->row_count &&
                 profile->cohorts[i].died <= profile->moment_count);
    for (size_t i = 0; i < profile->bucket_count; i++)
        g_assert(profile->buckets[i].row < profile->row_count);
}
