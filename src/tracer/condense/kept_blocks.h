/* kept_blocks.h: the blocks that are live at the point that the condenser has reached, by id, in 12 bytes
 * each. Ids come in runs, so neighbours share a group that is sorted by appending. */
#pragma once

#include "common/checkpoint.h"
#include "tracer/condense/table.h"

enum { MT_GROUP_ID_BITS = 12, MT_SMALL_SIZE_BITS = 20, MT_WIDE = 1 << 30 };

struct mt_packed_block {
    uint32_t id : MT_GROUP_ID_BITS;
    uint32_t bytes : MT_SMALL_SIZE_BITS;
    uint32_t account; /* 0: gone. With MT_WIDE, the row of its struct mt_wide_block */
    uint32_t born;    /* a step: see checkpoint_state.h */
};

/* The rest of a block that is large, or was thinned or shrunk. With no account, it is what has happened to
 * an id whose allocation is still to be read. */
struct mt_wide_block {
    uint64_t bytes;    /* if awaited, how much it shrank */
    uint64_t interval; /* if awaited, the coarsest that it was thinned to */
    double weight;     /* 0 if it is still the sampler's */
    uint32_t account, from;
    enum mt_block_end ending;
    uint32_t next_unused;
};

struct mt_block_group {
    uint64_t number;
    struct mt_packed_block *blocks;
    uint16_t used, live, capacity;
};

struct mt_kept_blocks {
    struct mt_table groups, wide;
    uint32_t newest; /* the group of the last insertion, which is kept even when empty; or 0 */
    uint32_t unused_wide;
    struct mt_packed_block scratch; /* what callers get once the arena has failed */
};

void mt_kept_blocks_init(struct mt_kept_blocks *kept_blocks, struct mt_arena *arena);

/* The block with this id, whose account is 0 if it is new: the caller must then set one. Pointers to blocks
 * last until the next insertion or removal. */
struct mt_packed_block *mt_kept_blocks_claim(struct mt_kept_blocks *kept_blocks, uint64_t id);

/* NULL if there is none. `*group` is for removing it. */
struct mt_packed_block *mt_kept_blocks_find(const struct mt_kept_blocks *kept_blocks, uint64_t id,
                                            uint32_t *group);
void mt_kept_blocks_remove(struct mt_kept_blocks *kept_blocks, uint32_t group, struct mt_packed_block *block);

/* Makes the block wide, if it is not. */
struct mt_wide_block *mt_kept_blocks_widen(struct mt_kept_blocks *kept_blocks, struct mt_packed_block *block);

/* Adds to what is known of an id that has no block. */
void mt_kept_blocks_await(struct mt_kept_blocks *kept_blocks, uint64_t id,
                          const struct mt_wide_block *change);

/* Gives a block its account and size, in place of anything wide about it. */
void mt_kept_blocks_set(struct mt_kept_blocks *kept_blocks, struct mt_packed_block *block, uint32_t account,
                        uint64_t bytes, uint32_t born);

MT_INLINE struct mt_wide_block mt_kept_blocks_read(const struct mt_kept_blocks *kept_blocks,
                                                   const struct mt_packed_block *block)
{
    if (MT_UNLIKELY(block->account & MT_WIDE))
        return *(struct mt_wide_block *)mt_table_row(&kept_blocks->wide, block->account - MT_WIDE);
    return (struct mt_wide_block){.bytes = block->bytes, .account = block->account, .from = block->born};
}
