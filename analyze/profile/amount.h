/* amount.h: what a recorded block stands for. docs/internals/sampling.md derives the formulas. */
#pragma once

#include "profile/profile.h"

struct mt_sampling {
    enum mt_sampler_kind kind;
    double interval; /* by object it is the weight itself, which need not be a whole number */
};

/* One over the chance that the block was recorded. */
double mt_weight_of(const struct mt_sampling *sampling, uint64_t bytes);

static inline struct mt_amount mt_amount_of(double bytes, double weight)
{
    return (struct mt_amount){
        .bytes = bytes * weight,
        .blocks = weight,
        .seen_bytes = bytes,
        .variance = bytes * bytes * weight * (weight - 1),
        .samples = 1,
    };
}

static inline void mt_amount_subtract(struct mt_amount *sum, const struct mt_amount *part)
{
    sum->bytes -= part->bytes;
    sum->blocks -= part->blocks;
    sum->seen_bytes -= part->seen_bytes;
    sum->variance -= part->variance;
    sum->samples -= part->samples;
}

/* Removes the rounding error that weights leave behind when they are added and then subtracted. */
struct mt_amount mt_amount_cleaned(const struct mt_amount *amount);

/* Takes away that share of what is estimated, and nothing of what was seen. */
struct mt_amount mt_amount_cut(const struct mt_amount *amount, double share);

/* Of a gamma distribution, where a standard normal one has `normal_quantile`. */
double mt_gamma_quantile(double mean, double variance, double normal_quantile);
