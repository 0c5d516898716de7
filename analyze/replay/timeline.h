/* timeline.h: draws each process's heap and RSS into the slices of a profile's timeline.
 * The clock is coarse, so all the steps of one tick have the same time. They are spread evenly over that
 * tick, or a run of a few milliseconds would have no shape. */
#pragma once

#include "profile/profile.h"

enum { MT_CURVE_HEIGHTS = 128 };

struct mt_curve_height {
    double last, most;
};

struct mt_curve {
    struct mt_point *points;
    size_t point_count, slice;    /* the first that is not finished */
    struct mt_curve_height drawn; /* within that slice */
    double rss_bytes;

    /* The steps of this tick, reduced to one height for each `stride` of them */
    struct mt_curve_height heights[MT_CURVE_HEIGHTS], open;
    size_t height_count;
    uint64_t steps, stride;
};

/* An array of struct mt_point that covers the run. */
GArray *mt_timeline_new(uint64_t duration_ns);

void mt_curve_init(struct mt_curve *curve, GArray *timeline);
void mt_curve_close_height(struct mt_curve *curve);

static inline void mt_curve_step(struct mt_curve *curve, double change_bytes)
{
    curve->open.last += change_bytes;
    curve->open.most = MAX(curve->open.most, curve->open.last);
    if ((++curve->steps & (curve->stride - 1)) == 0)
        mt_curve_close_height(curve);
}

/* Spreads the steps since the last call over `from_ns` to `to_ns`, then holds the height until `next_ns`. */
void mt_curve_draw(struct mt_curve *curve, uint64_t from_ns, uint64_t to_ns, uint64_t next_ns);

/* The process is gone after the time drawn last, or else holds its height to the end of the run. */
void mt_curve_finish(struct mt_curve *curve, bool gone);
