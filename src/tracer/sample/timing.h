/* timing.h: the thread's on-CPU time inside the real allocator, for the option `timing`. */
#pragma once

#include "tracer/state/tracer.h"

uint64_t mt_timing_read_clock(void);
uint64_t mt_timing_ns_since(uint64_t start);

MT_INLINE uint64_t mt_timing_begin(void)
{
    return MT_UNLIKELY(mt_tracer.config.timing) ? mt_timing_read_clock() : 0;
}

/* One more than the ns spent, or 0 if they were not measured. */
MT_INLINE uint64_t mt_timing_end(uint64_t begun)
{
    return MT_UNLIKELY(begun) ? mt_timing_ns_since(begun) + 1 : 0;
}
