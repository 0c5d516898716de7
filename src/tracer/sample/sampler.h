/* sampler.h: decides which allocations are recorded.
 * Each thread counts bytes down through an exponential gap. A block counts as one byte more than its size, so
 * that empty ones have a chance. A sample is weighed by the interval under which its gap was drawn, so the
 * interval may change at any time without bias.
 * A thread also counts calls down, so that in `auto` mode it looks at the clock long before a wide gap ends.
 */
#pragma once

#include "tracer/state/tracer.h"

/* The whole cost of an allocation that is not sampled. If it returns false, it does so again when asked
 * again. */
MT_INLINE bool mt_sampler_skips(uint64_t size)
{
    return MT_LIKELY(mt_arch_count_down(&mt_thread.left, size));
}

/* For a thread that records no allocation ever again. */
MT_INLINE void mt_sampler_skip_all(void)
{
    mt_thread.left = (struct mt_countdown){UINT64_MAX, INT64_MAX};
}

/* False if the next allocation, of this size, is sure not to be sampled. */
MT_INLINE bool mt_sampler_may_take(uint64_t size)
{
    return mt_thread.interval ? size >= mt_thread.left.bytes + mt_thread.gap_beyond
                              : mt_thread.left.calls <= 0;
}

mt_sampling mt_sampler_decide_slow(uint64_t size);

/* For an allocation that mt_sampler_skips() did not let by. */
MT_INLINE mt_sampling mt_sampler_decide(uint64_t size)
{
    if (MT_LIKELY(!(mt_thread.interval | atomic_load_explicit(&mt_tracer.sampling, memory_order_relaxed))))
        return 0;
    return mt_sampler_decide_slow(size);
}
