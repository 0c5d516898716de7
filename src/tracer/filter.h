/* filter.h: lets free() tell in one probe that a block was surely not sampled.
 * It counts the live samples in each 32 bytes of a 64 MiB window that is laid over all addresses.
 * Neighbouring blocks share its cache lines, so it is as warm as the heap itself. Relaxed accesses suffice:
 * whatever hands a block to another thread also hands over its count. */
#pragma once

#include "tracer/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* With a mask of 0 every address meets one fixed count: 1 to stop every free, 0 to pass them all. */
struct mt_filter {
    uintptr_t mask;
    _Atomic uint8_t *counts;
};
extern MT_HIDDEN struct mt_filter mt_filter;

MT_INLINE _Atomic uint8_t *mt_filter_count(uintptr_t address)
{
    return &mt_filter.counts[address >> 5 & mt_filter.mask];
}

MT_INLINE bool mt_filter_may_hold(const void *block)
{
    return atomic_load_explicit(mt_filter_count((uintptr_t)block), memory_order_relaxed);
}

/* Until one of these is called, every free is stopped. */
int mt_filter_start(void);
void mt_filter_pass_all(void);

/* A count that reaches its limit stays there, which only costs time. */
MT_INLINE void mt_filter_change(uintptr_t address, int change)
{
    if (!mt_filter.mask)
        return;
    _Atomic uint8_t *count = mt_filter_count(address);
    uint8_t seen = change < 0; /* the usual count; a load first would cost a fresh page two faults */
    while (!atomic_compare_exchange_weak(count, &seen, (uint8_t)(seen + change)) && seen != UINT8_MAX) {
    }
}
