#include "profile/amount.h"

#include "common/weight.h"

#include <math.h>

#define NORMAL_975 1.959963984540054 /* the 97.5th percentile of the standard normal distribution */

double mt_weight_of(const struct mt_sampling *sampling, uint64_t bytes)
{
    if (sampling->kind != MT_SAMPLER_BYTES)
        return sampling->kind == MT_SAMPLER_OBJECT ? sampling->interval : 1;
    /* A trace may hold any interval, and the largest ones round up to 2^64 as doubles. */
    uint64_t interval = sampling->interval < 0x1p64 ? (uint64_t)sampling->interval : UINT64_MAX;
    return mt_sample_weight(MT_SAMPLER_BYTES, interval, bytes);
}

struct mt_amount mt_amount_cleaned(const struct mt_amount *amount)
{
    static const double noise = 1e-4;
    struct mt_amount clean = *amount;
    if (clean.samples == 0)
        return (struct mt_amount){0};
    if (clean.blocks - clean.samples < noise * noise)
        clean.blocks = clean.samples;
    if (clean.bytes - clean.seen_bytes < noise) {
        clean.bytes = clean.seen_bytes;
        clean.variance = 0;
    }
    clean.variance = fmax(clean.variance, 0);
    return clean;
}

struct mt_amount mt_amount_cut(const struct mt_amount *amount, double share)
{
    struct mt_amount rest = *amount;
    rest.bytes -= share * (amount->bytes - amount->seen_bytes);
    rest.blocks -= share * (amount->blocks - amount->samples);
    rest.variance *= (1 - share) * (1 - share);
    return rest;
}

/* The Wilson-Hilferty approximation: the cube root of a gamma variable is nearly normal. */
double mt_gamma_quantile(double mean, double variance, double normal_quantile)
{
    if (mean <= 0)
        return 0;
    double spread = variance / (9 * mean * mean);
    double root = fmax(1 - spread + normal_quantile * sqrt(spread), 0);
    return mean * root * root * root;
}

void mt_amount_interval(const struct mt_amount *amount, const struct mt_heap *heap, double *low, double *high)
{
    *low = *high = amount->bytes;
    if (heap->exact)
        return;
    double guessed = fmax(amount->bytes - amount->seen_bytes, 0), variance = fmax(amount->variance, 0);
    double more = heap->unseen_bytes;
    *low = fmin(*low, amount->seen_bytes + mt_gamma_quantile(guessed, variance, -NORMAL_975));
    *high = fmax(*high,
                 amount->seen_bytes + mt_gamma_quantile(guessed + more, variance + more * more, NORMAL_975));
}
