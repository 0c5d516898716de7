#include "replay/timeline.h"

enum { SLICES = 200 };

GArray *mt_timeline_new(uint64_t duration_ns)
{
    guint count = (guint)CLAMP(duration_ns, 1, SLICES);
    GArray *timeline = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct mt_point)), count);
    for (guint i = 0; i < count; i++)
        g_array_index(timeline, struct mt_point, i).time_ns =
            duration_ns / count * (i + 1) + duration_ns % count * (i + 1) / count;
    return timeline;
}

void mt_curve_init(struct mt_curve *curve, GArray *timeline)
{
    *curve = (struct mt_curve){
        .points = &g_array_index(timeline, struct mt_point, 0), .point_count = timeline->len, .stride = 1};
}

void mt_curve_close_height(struct mt_curve *curve)
{
    struct mt_curve_height *heights = curve->heights;
    heights[curve->height_count++] = curve->open;
    curve->open.most = curve->open.last;
    if (curve->height_count < MT_CURVE_HEIGHTS)
        return;
    curve->height_count /= 2;
    curve->stride *= 2;
    for (size_t i = 0; i < curve->height_count; i++)
        heights[i] = (struct mt_curve_height){heights[2 * i + 1].last,
                                              MAX(heights[2 * i].most, heights[2 * i + 1].most)};
}

static void finish_slice(struct mt_curve *curve)
{
    struct mt_point *point = &curve->points[curve->slice++];
    /* Weights that have come and gone leave a rounding error of either sign. */
    point->heap_bytes += curve->drawn.last >= 0.5 ? curve->drawn.last : 0;
    point->heap_max_bytes += curve->drawn.most >= 0.5 ? curve->drawn.most : 0;
    point->rss_bytes += curve->rss_bytes;
    curve->drawn.most = curve->drawn.last;
}

static void hold_until(struct mt_curve *curve, uint64_t time_ns)
{
    while (curve->slice + 1 < curve->point_count && curve->points[curve->slice].time_ns < time_ns)
        finish_slice(curve);
}

static void draw_height(struct mt_curve *curve, struct mt_curve_height height, uint64_t time_ns)
{
    hold_until(curve, time_ns);
    curve->drawn = (struct mt_curve_height){height.last, MAX(height.most, curve->drawn.most)};
}

void mt_curve_draw(struct mt_curve *curve, uint64_t from_ns, uint64_t to_ns, uint64_t next_ns)
{
    for (size_t i = 0; i < curve->height_count; i++)
        draw_height(curve, curve->heights[i],
                    from_ns + (to_ns - from_ns) * (i * curve->stride) / curve->steps);
    if (curve->steps > curve->height_count * curve->stride)
        draw_height(curve, curve->open, to_ns);
    hold_until(curve, next_ns);
    curve->open.most = curve->open.last;
    curve->height_count = curve->steps = 0;
    curve->stride = 1;
}

void mt_curve_finish(struct mt_curve *curve, bool gone)
{
    if (gone)
        curve->drawn.last = curve->rss_bytes = 0;
    do
        finish_slice(curve);
    while (!gone && curve->slice < curve->point_count);
}
