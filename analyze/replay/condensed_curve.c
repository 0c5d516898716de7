#include "model/condensed_curve.h"

void mt_condensed_curve_take(struct mt_condensed_curve *past, struct mt_cursor *fields)
{
    if (past->trend_count < MT_TREND_POINTS)
        MT_TAKE_NUMBERS(fields, &past->trend[past->trend_count]);
    past->trend_count = MIN(past->trend_count + 1, MT_TREND_POINTS);
}

/* MT_TREND_HEAPS if the plan does not ask for all of a heap that has a trend. */
static unsigned trend_heap(const struct mt_plan *plan)
{
    unsigned heap = 0;
    while (heap < MT_TREND_HEAPS && plan->heap != mt_heaps_name(plan->heaps, heap, NULL))
        heap++;
    bool is_whole = !plan->threads && !plan->filter && plan->since.allocations == 0 &&
                    (plan->until.time_ns & plan->until.allocations) == UINT64_MAX;
    return is_whole ? heap : MT_TREND_HEAPS;
}

static void draw(struct mt_curve *curve, uint64_t time_ns, double most_bytes, double last_bytes)
{
    mt_curve_step(curve, most_bytes - curve->open.last);
    mt_curve_step(curve, last_bytes - curve->open.last);
    mt_curve_draw(curve, time_ns, time_ns, time_ns);
}

void mt_condensed_curve_draw(const struct mt_condensed_curve *past, struct mt_replay *replay)
{
    const struct mt_checkpoint *checkpoint = &replay->image->checkpoint;
    struct mt_curve *curve = &replay->curve;
    unsigned heap = trend_heap(&replay->plan);
    const struct mt_past_trend *point = past->trend, *end = point + past->trend_count;
    double bytes = 0;
    for (guint i = 0; i < checkpoint->moments->len; i++) {
        uint64_t time_ns = g_array_index(checkpoint->moments, struct mt_past_moment, i).time_ns;
        for (; point < end && point->time_ns <= time_ns; point++) {
            if (heap < MT_TREND_HEAPS)
                draw(curve, point->time_ns, (double)point->most_bytes[heap], (double)point->last_bytes[heap]);
            else
                draw(curve, point->time_ns, bytes, bytes);
            curve->rss_bytes = (double)point->resident_bytes;
        }
        bytes += past->changes[i];
        draw(curve, time_ns, bytes, bytes);
    }
    mt_curve_draw(curve, checkpoint->head.time_ns, checkpoint->head.time_ns, checkpoint->head.time_ns);
}
