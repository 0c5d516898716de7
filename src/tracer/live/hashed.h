/* hashed.h: the live table's part for samples, large blocks and pools' blocks: a lock-free hash table.
 * It grows by adding a tier for what overflows the tiers before, so no entry ever moves. Apart from
 * thinning, only a block's owner removes its entry. */
#pragma once

#include "tracer/live/free_filter.h"
#include "tracer/live/live_block.h"

#include <stddef.h>

enum { MT_HASHED_COUNTERS = 1 << 13 };

/* Entries, counted by a hash that keeps neighbours together. Kept only while the filter is not in use. */
extern MT_HIDDEN _Atomic uint32_t mt_hashed_counters[MT_HASHED_COUNTERS];

MT_INLINE _Atomic uint32_t *mt_hashed_counter(uintptr_t key)
{
    return &mt_hashed_counters[(key ^ key >> 12) >> 4 & (MT_HASHED_COUNTERS - 1)];
}

/* False if `key` is surely absent. Relaxed: whatever hands an address to another thread hands this over too.
 */
MT_INLINE bool mt_hashed_may_hold(uintptr_t key)
{
    return mt_free_filter.mask ? mt_free_filter_may_hold((const void *)key)
                               : atomic_load_explicit(mt_hashed_counter(key), memory_order_relaxed) != 0;
}

/* `key` is not 0. Returns false if there is no memory. See mt_live_put() for `displaced_id`. */
bool mt_hashed_put(uintptr_t key, const struct mt_live_block *block, uint64_t *displaced_id);

struct mt_live_block mt_hashed_take(uintptr_t key);

/* NULL if the block is not here. Only if births are kept. */
struct mt_block_birth *mt_hashed_birth(uintptr_t key);

bool mt_hashed_visit(mt_live_visitor *visit, void *context);

/* Gives a visited block a new level or, with a level of 0, removes it. Returns false if it was freed
 * meanwhile. */
bool mt_hashed_revise(uintptr_t key, const struct mt_live_block *block, uint8_t level);

/* Kept only while the filter is in use. */
size_t mt_hashed_count(void);
