/* weight.h: what a recorded block stands for, for the tracer and the analyzer alike.
 * docs/internals/sampling.md derives the formula. It is written out so that the tracer needs no libm. */
#pragma once

#include "common/format.h"

/* The chance that sampling every `interval` bytes on average takes a block; 1 if `interval` is 0.
 * It is p(x) = 1 - exp(-x): by its series for a small x, and then p(2x) = p(x) (2 - p(x)). */
static inline double mt_sample_chance(uint64_t size, uint64_t interval)
{
    if (!interval || size / interval > 40)
        return 1;
    double x = ((double)size + 1) / (double)interval, p = 0;
    int halvings = 0;
    for (; x > 0x1p-6; halvings++)
        x /= 2;
#pragma GCC unroll 7
    for (int n = 7; n > 0; n--)
        p = x * (1.0 / n) * (1 - p);
    while (halvings--)
        p *= 2 - p;
    return p;
}

/* One over the chance that the block was recorded. */
static inline double mt_sample_weight(enum mt_sampler_kind kind, uint64_t interval, uint64_t size)
{
    if (kind == MT_SAMPLER_BYTES)
        return 1 / mt_sample_chance(size, interval);
    return kind == MT_SAMPLER_OBJECT ? (double)interval : 1;
}
