/* ceiling.h: keeps the estimated part of the sampled heaps within what the process can hold.
 * One sample at a wide interval may stand for more than the whole process. All estimates are then cut by the
 * same share, for as long as that lasts. Weights stay as they are, so nothing else is biased. */
#pragma once

#include "profile/amount.h"

/* A zeroed one cuts nothing. */
struct mt_ceiling {
    double resident_bytes, mapped_bytes; /* what there is room for, with swap; 0 if unknown */

    /* Sums over the live blocks */
    double touched_bytes; /* a page at most of each, since the rest may never have been used */
    double estimated_bytes, variance;

    double cut; /* the share of `estimated_bytes` that there is no room for */
};

/* `sign` is -1 for blocks that go. */
static inline void mt_ceiling_count(struct mt_ceiling *ceiling, const struct mt_amount *amount, double sign)
{
    static const double page_bytes = 4096;
    ceiling->touched_bytes += sign * MIN(amount->bytes, amount->blocks * page_bytes);
    ceiling->estimated_bytes += sign * (amount->bytes - amount->seen_bytes);
    ceiling->variance += sign * amount->variance;
}

/* Sets `cut` from the other fields. */
void mt_ceiling_update(struct mt_ceiling *ceiling);

static inline double mt_ceiling_cut_bytes(const struct mt_ceiling *ceiling)
{
    return ceiling->cut * ceiling->estimated_bytes;
}
