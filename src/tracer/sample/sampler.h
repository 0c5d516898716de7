/* sampler.h: decides which allocations are recorded.
 * Each thread counts bytes down through an exponential gap. A block counts as one byte more than its size, so
 * that empty ones have a chance. A sample is weighed by the interval under which its gap was drawn, so the
 * interval may change at any time without bias. */
#pragma once

#include "tracer/state/tracer.h"

/* The whole cost of an allocation that is not sampled. */
MT_INLINE bool mt_sampler_skips(uint64_t size)
{
    uint64_t gap = mt_thread.gap;
    if (MT_UNLIKELY(size >= gap))
        return false;
    mt_thread.gap = gap + ~size;
    return true;
}

MT_INLINE mt_sampling mt_sampling_of(enum mt_sampler_kind kind, uint64_t interval)
{
    return interval << 2 | kind;
}

mt_sampling mt_sampler_decide_slow(uint64_t size);

/* For an allocation that mt_sampler_skips() did not let by. */
MT_INLINE mt_sampling mt_sampler_decide(uint64_t size)
{
    if (MT_LIKELY(!(mt_thread.interval | atomic_load_explicit(&mt_tracer.sampling, memory_order_relaxed))))
        return 0;
    return mt_sampler_decide_slow(size);
}

/* A fresh state for mt_random_uniform(), independent of every thread's. */
uint64_t mt_sampler_random_state(void);
