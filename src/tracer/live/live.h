/* live.h: the table of recorded blocks that have not been freed, by address. Lock-free, and safe in a signal
 * handler. A block must be taken out before the real free, since another thread may get its address at once.
 */
#pragma once

#include "tracer/live/by_address.h"
#include "tracer/live/free_filter.h"
#include "tracer/live/hashed.h"

/* Above a key's address: 0 for malloc, a pool's number, or this for the id of a free that could not be
 * written yet. */
enum { MT_LIVE_POOL_SHIFT = 56, MT_LIVE_POSTPONED = 255 };

/* Returns false if there is no memory. If the address was in the table, its free went past the hooks: that
 * block is removed and `*displaced_id`, which must be 0, is set. */
MT_INLINE bool mt_live_put(struct mt_by_address_stock *stock, uintptr_t key, struct mt_live_block block,
                           uint64_t *displaced_id)
{
    if (block.size < MT_BY_ADDRESS_SIZE_LIMIT &&
        block.id < atomic_load_explicit(&mt_by_address_id_limit, memory_order_relaxed) && !block.level &&
        mt_by_address_can_hold(key) &&
        MT_LIKELY(mt_by_address_put(stock, key, block.id, block.size, displaced_id))) {
        if (mt_free_filter.mask && !*displaced_id)
            mt_free_filter_add(key);
        return true;
    }
    struct mt_live_block copy = block; /* only this branch needs it in memory */
    return mt_hashed_put(key, &copy, displaced_id);
}

MT_INLINE struct mt_live_block mt_live_take(uintptr_t key)
{
    if (mt_by_address_can_hold(key)) {
        struct mt_live_block block = mt_by_address_take(key);
        if (block.id && mt_free_filter.mask)
            mt_free_filter_remove(key);
        if (MT_LIKELY(block.id))
            return block;
    }
    return mt_hashed_take(key);
}

/* Blocks that come or go meanwhile may or may not be visited. */
static inline void mt_live_visit(mt_live_visitor *visit, void *context)
{
    if (mt_by_address_visit(visit, context))
        mt_hashed_visit(visit, context);
}
