/* free_filter.h: lets free() tell in one probe that a block was surely not sampled.
 * It has a bit for each 32 bytes of a 64 MiB window that is laid over all addresses, so neighbouring blocks
 * share its cache lines. Relaxed accesses suffice: whatever hands a block to another thread also hands over
 * its bit. */
#pragma once

#include "arch/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A word's low half has the bits of one KiB; free_filter.c keeps its books in the high half. With a mask of 0
 * every address meets one fixed word, which stops every free or none. */
struct mt_free_filter {
    uintptr_t mask;
    _Atomic uint64_t *words;
};
extern MT_HIDDEN struct mt_free_filter mt_free_filter;

MT_INLINE _Atomic uint64_t *mt_free_filter_word(uintptr_t address)
{
    return &mt_free_filter.words[address >> 10 & mt_free_filter.mask];
}

MT_INLINE bool mt_free_filter_may_hold(const void *block)
{
    uint32_t bits =
        (uint32_t)atomic_load_explicit(mt_free_filter_word((uintptr_t)block), memory_order_relaxed);
    return bits >> ((uintptr_t)block >> 5 & 31) & 1;
}

/* Until one of these is called, every free is stopped. */
int mt_free_filter_start(void);
void mt_free_filter_pass_all(void);

void mt_free_filter_add(uintptr_t address);
void mt_free_filter_remove(uintptr_t address);
