/* A word counts its blocks. Once two of them have shared a bit, no bit can be told to be free, so all stay
 * set until the word's last block goes. Nothing is ever stuck for good, so the filter cannot saturate. */
#include "tracer/filter.h"

#include "tracer/memory.h"

#include <errno.h>

enum { WORDS = 1 << 16 };

#define SHARED (UINT64_C(1) << 32)
#define ONE_BLOCK (UINT64_C(1) << 33)

static _Atomic uint64_t stop = UINT32_MAX, pass = 0;

struct mt_filter mt_filter = {0, &stop};

int mt_filter_start(void)
{
    _Atomic uint64_t *words = mt_memory_map(WORDS * sizeof *words);
    if (!words)
        return -ENOMEM;
    mt_filter = (struct mt_filter){WORDS - 1, words};
    return 0;
}

void mt_filter_pass_all(void)
{
    mt_filter.mask = 0;
    mt_filter.words = &pass;
}

static uint64_t bit_of(uintptr_t address)
{
    return UINT64_C(1) << (address >> 5 & 31);
}

void mt_filter_add(uintptr_t address)
{
    if (!mt_filter.mask)
        return;
    _Atomic uint64_t *word = mt_filter_word(address);
    uint64_t bit = bit_of(address), seen = atomic_load_explicit(word, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(word, &seen, (seen + ONE_BLOCK) | (seen & bit ? SHARED : bit))) {
    }
}

void mt_filter_remove(uintptr_t address)
{
    if (!mt_filter.mask)
        return;
    _Atomic uint64_t *word = mt_filter_word(address);
    uint64_t bit = bit_of(address), seen = atomic_load_explicit(word, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(
        word, &seen, seen < 2 * ONE_BLOCK ? 0 : (seen - ONE_BLOCK) & ~(seen & SHARED ? 0 : bit))) {
    }
}
