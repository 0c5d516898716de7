/* survivors.h: the blocks that are live at the point that the condenser has reached, by id, in 12 bytes each.
 * Ids come in runs, so neighbours share a page that is sorted by appending. */
#pragma once

#include "common/checkpoint.h"
#include "tracer/condense/table.h"

enum { MT_PAGE_ID_BITS = 12, MT_SMALL_SIZE_BITS = 20, MT_ODD = 1 << 30 };

struct mt_survivor {
    uint32_t id : MT_PAGE_ID_BITS;
    uint32_t bytes : MT_SMALL_SIZE_BITS;
    uint32_t account; /* 0: gone. With MT_ODD, the row of its struct mt_odd_survivor */
    uint32_t born;    /* a step: see past.h */
};

/* The rest of a block that is large, or was thinned or shrunk. With no account, it is what has happened to
 * an id whose allocation is still to be read. */
struct mt_odd_survivor {
    uint64_t bytes;    /* if awaited, how much it shrank */
    uint64_t interval; /* if awaited, the coarsest that it was thinned to */
    double weight;     /* 0 if it is still the sampler's */
    uint32_t account, from;
    enum mt_fate fate;
    uint32_t next_unused;
};

struct mt_survivor_page {
    uint64_t number;
    struct mt_survivor *blocks;
    uint16_t used, live, capacity;
};

struct mt_survivors {
    struct mt_table pages, odd;
    uint32_t newest; /* the page of the last insertion, which is kept even when empty; or 0 */
    uint32_t unused_odd;
    struct mt_survivor scratch; /* what callers get once the arena has failed */
};

void mt_survivors_init(struct mt_survivors *survivors, struct mt_arena *arena);

/* The block with this id, whose account is 0 if it is new: the caller must then set one. Pointers to blocks
 * last until the next insertion or removal. */
struct mt_survivor *mt_survivors_claim(struct mt_survivors *survivors, uint64_t id);

/* NULL if there is none. `*page` is for removing it. */
struct mt_survivor *mt_survivors_find(const struct mt_survivors *survivors, uint64_t id, uint32_t *page);
void mt_survivors_remove(struct mt_survivors *survivors, uint32_t page, struct mt_survivor *block);

/* Makes the block odd, if it is not. */
struct mt_odd_survivor *mt_survivors_widen(struct mt_survivors *survivors, struct mt_survivor *block);

/* Adds to what is known of an id that has no block. */
void mt_survivors_await(struct mt_survivors *survivors, uint64_t id, const struct mt_odd_survivor *change);

/* Gives a block its account and size, in place of anything odd about it. */
void mt_survivors_set(struct mt_survivors *survivors, struct mt_survivor *block, uint32_t account,
                      uint64_t bytes, uint32_t born);

MT_INLINE struct mt_odd_survivor mt_survivors_read(const struct mt_survivors *survivors,
                                                   const struct mt_survivor *block)
{
    if (MT_UNLIKELY(block->account & MT_ODD))
        return *(struct mt_odd_survivor *)mt_table_row(&survivors->odd, block->account - MT_ODD);
    return (struct mt_odd_survivor){.bytes = block->bytes, .account = block->account, .from = block->born};
}
