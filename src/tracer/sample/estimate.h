/* estimate.h: sums of weighted blocks, and how far they pass what their process can hold. Reports apply a
 * finer rule of the same kind, to the processes whose events they have. */
#pragma once

#include "arch/compiler.h"
#include "common/checkpoint.h"
#include "common/page_size.h"

struct mt_estimate {
    double seen_bytes, unseen_bytes, variance;
    double touched_bytes; /* a page at most of each block, since the rest may never have been used */
};

static inline struct mt_checkpoint_amount mt_estimate_of_block(double bytes, double weight)
{
    return (struct mt_checkpoint_amount){bytes * weight, weight, bytes, bytes * bytes * weight * (weight - 1),
                                         1};
}

static inline void mt_estimate_add(struct mt_estimate *estimate, const struct mt_checkpoint_amount *amount)
{
    estimate->seen_bytes += amount->seen_bytes;
    estimate->unseen_bytes += amount->bytes - amount->seen_bytes;
    estimate->variance += amount->variance;
    estimate->touched_bytes += MT_MIN(amount->bytes, amount->blocks * (double)mt_page_bytes());
}

/* Where many samples agree, the memory is there even if it is not resident. */
static inline bool mt_estimate_is_rough(const struct mt_estimate *estimate)
{
    enum { HANDFUL = 10 };
    return estimate->unseen_bytes * estimate->unseen_bytes < HANDFUL * estimate->variance;
}

/* The part of `unseen_bytes` that there is no room for. */
static inline double mt_estimate_excess_bytes(const struct mt_estimate *estimate, uint64_t resident_bytes,
                                              uint64_t mapped_bytes)
{
    double excess = MT_MAX(estimate->touched_bytes - (double)resident_bytes,
                           estimate->unseen_bytes - (double)mapped_bytes);
    return MT_MIN(MT_MAX(excess, 0), estimate->unseen_bytes);
}
