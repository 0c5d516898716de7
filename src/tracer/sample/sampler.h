/* sampler.h: decides which allocations are recorded.
 * Each thread counts bytes down through an exponential gap. A block counts as one byte more than its size, so
 * that empty ones have a chance. A sample is weighed by the interval under which its gap was drawn, so the
 * interval may change at any time without bias. */
#pragma once

#include "common/format.h"
#include "tracer/thread.h"

/* The whole cost of an allocation that is not sampled. */
MT_INLINE bool mt_sampler_skips(uint64_t size)
{
    uint64_t gap = mt_thread.gap;
    if (MT_UNLIKELY(size >= gap))
        return false;
    mt_thread.gap = gap + ~size;
    return true;
}

/* How a sample was chosen, as in a SAMPLER record: interval << 2 | kind. 0 is "for certain". */
typedef uint64_t mt_sampling;
#define MT_NOT_SAMPLED UINT64_MAX

MT_INLINE mt_sampling mt_sampling_of(enum mt_sampler_kind kind, uint64_t interval)
{
    return interval << 2 | kind;
}

/* How gaps are drawn from now on. Relaxed: a thread may follow a change late. */
extern MT_HIDDEN _Atomic mt_sampling mt_sampler_setting;

mt_sampling mt_sampler_decide_slow(uint64_t size);

/* For an allocation that mt_sampler_skips() did not let by. */
MT_INLINE mt_sampling mt_sampler_decide(uint64_t size)
{
    if (MT_LIKELY(!(mt_thread.interval | atomic_load_explicit(&mt_sampler_setting, memory_order_relaxed))))
        return 0;
    return mt_sampler_decide_slow(size);
}

/* At start-up, and in a forked child, whose draws must differ from its parent's. */
void mt_sampler_seed(uint64_t seed);

/* A fresh state for mt_chance_uniform(), independent of every thread's. */
uint64_t mt_sampler_random_state(void);
