#include "model/moments.h"

#include "base/text.h"
#include "model/when.h"
#include "profile/cohorts.h"

#include <inttypes.h>

static int compare_moments(const void *left, const void *right)
{
    const struct mt_moment *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* Whether `text` stands for this time in every trace. */
static bool resolves_to(const struct mt_runs *runs, const char *text, uint64_t time_ns)
{
    for (guint i = 0; i < runs->traces->len; i++) {
        struct mt_when when;
        struct mt_error ignored;
        if (mt_when_parse("", text, mt_runs_trace(runs, i), &when, &ignored) < 0 || when.peak ||
            when.time_ns != time_ns)
            return false;
    }
    return true;
}

static const char *time_text(uint64_t time_ns, GStringChunk *strings)
{
    g_autofree char *text = time_ns % 1000000 ? g_strdup_printf("%" PRIu64 "ns", time_ns)
                                              : g_strdup_printf("%" PRIu64 "ms", time_ns / 1000000);
    return g_string_chunk_insert(strings, text);
}

/* The smallest number of two significant digits that is at least this. */
static uint64_t round_up(uint64_t value)
{
    uint64_t unit = 1;
    while (value / unit >= 100)
        unit *= 10;
    return MAX((value + unit - 1) / unit * unit, 1);
}

/* If a process has condensed its history around this time, the nearest moment that it kept. */
static uint64_t kept_time(const struct mt_runs *runs, uint64_t time_ns)
{
    for (guint t = 0; t < runs->traces->len; t++) {
        const GPtrArray *images = mt_runs_trace(runs, t)->images;
        for (guint i = 0; i < images->len; i++) {
            const struct mt_image *image = images->pdata[i];
            struct mt_kept_times kept = mt_checkpoint_reader_around(&image->checkpoint, time_ns);
            if (kept.before_ns != kept.after_ns)
                return time_ns - kept.before_ns < kept.after_ns - time_ns ? kept.before_ns : kept.after_ns;
        }
    }
    return time_ns;
}

/* The marks that condensing has not thinned out. */
static GArray *kept_marks(const struct mt_runs *runs, const GArray *marks)
{
    GArray *kept = g_array_new(FALSE, FALSE, sizeof(struct mt_mark));
    for (guint i = 0; i < marks->len; i++) {
        const struct mt_mark *mark = &g_array_index(marks, struct mt_mark, i);
        if (kept_time(runs, mark->time_ns) == mark->time_ns)
            g_array_append_val(kept, *mark);
    }
    return kept;
}

static void drop_repeats(GArray *moments)
{
    guint kept = 0;
    struct mt_moment *all = (struct mt_moment *)moments->data;
    for (guint i = 0; i < moments->len; i++)
        if (kept == 0 || all[i].time_ns != all[kept - 1].time_ns)
            all[kept++] = all[i];
    g_array_set_size(moments, kept);
}

GArray *mt_moments_new(const struct mt_runs *runs, const GArray *all_marks, unsigned wanted,
                       GStringChunk *strings)
{
    GArray *moments = g_array_new(FALSE, FALSE, sizeof(struct mt_moment));
    if (wanted == 0)
        return moments;
    wanted = MIN(wanted, MT_MAX_MOMENTS / 2);
    g_autoptr(GArray) marks = kept_marks(runs, all_marks);
    guint mark_count = MIN(marks->len, MT_MAX_MOMENTS - wanted - 2);
    for (guint i = 0; i < mark_count; i++) {
        const struct mt_mark *mark =
            &g_array_index(marks, struct mt_mark, (uint64_t)i * marks->len / mark_count);
        g_autofree char *typed = mt_text_printable(mark->name);
        bool by_name = g_str_equal(typed, mark->name) && resolves_to(runs, mark->name, mark->time_ns);
        struct mt_moment moment = {mark->time_ns, by_name ? mark->name : time_text(mark->time_ns, strings)};
        g_array_append_val(moments, moment);
    }
    uint64_t duration_ns = mt_runs_duration_ns(runs), step_ns = round_up((duration_ns + wanted - 1) / wanted);
    for (uint64_t even_ns = step_ns; even_ns < duration_ns; even_ns += step_ns) {
        uint64_t time_ns = kept_time(runs, even_ns);
        g_array_append_val(moments, ((struct mt_moment){time_ns, time_text(time_ns, strings)}));
    }
    g_array_sort(moments, compare_moments);
    drop_repeats(moments);
    /* A mark may be named "end". Any time after the run means the same. */
    const char *end = resolves_to(runs, "end", MT_WHEN_END) ? "end" : time_text(duration_ns + 1, strings);
    g_array_append_val(moments, ((struct mt_moment){duration_ns, end}));
    return moments;
}
