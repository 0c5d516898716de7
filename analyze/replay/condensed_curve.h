/* condensed_curve.h: the timeline of condensed history. A whole heap has a trend of its own; a part of one is
 * known only at the kept moments. */
#pragma once

#include "model/replay.h"

struct mt_condensed_curve {
    double *changes; /* by moment: in the selected bytes of the plan's heap, since the moment before */
    struct mt_past_trend trend[MT_TREND_POINTS];
    size_t trend_count;
};

void mt_condensed_curve_take(struct mt_condensed_curve *past, struct mt_cursor *fields);
void mt_condensed_curve_draw(const struct mt_condensed_curve *past, struct mt_replay *replay);
