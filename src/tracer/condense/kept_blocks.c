#include "tracer/condense/kept_blocks.h"

enum { GROUP_IDS = 1 << MT_GROUP_ID_BITS, LEAST_CAPACITY = 2 };

void mt_kept_blocks_init(struct mt_kept_blocks *kept_blocks, struct mt_arena *arena)
{
    mt_table_init(&kept_blocks->groups, arena, sizeof(struct mt_block_group), sizeof(uint64_t));
    mt_table_init(&kept_blocks->wide, arena, sizeof(struct mt_wide_block), 0);
}

MT_INLINE struct mt_block_group *group_at(const struct mt_kept_blocks *kept_blocks, uint32_t row)
{
    return mt_table_row(&kept_blocks->groups, row);
}

/* Drops the blocks that are gone, and leaves room for at least `wanted`. */
static bool repack(struct mt_arena *arena, struct mt_block_group *group, unsigned wanted)
{
    unsigned capacity = LEAST_CAPACITY;
    while (capacity < MT_MIN(wanted, GROUP_IDS))
        capacity *= 2;
    struct mt_packed_block *blocks = mt_arena_take(arena, capacity * sizeof *blocks), *to = blocks;
    if (!blocks)
        return false;
    for (unsigned i = 0; i < group->used; i++)
        if (group->blocks[i].account)
            *to++ = group->blocks[i];
    mt_arena_give(arena, group->blocks, group->capacity * sizeof *blocks);
    *group = (struct mt_block_group){group->number, blocks, group->live, group->live, (uint16_t)capacity};
    return true;
}

/* Returns the row that the group `kept` has afterwards. */
static uint32_t trim(struct mt_kept_blocks *kept_blocks, uint32_t row, uint32_t kept)
{
    struct mt_block_group *group = group_at(kept_blocks, row);
    if (group->live) {
        if (3 * group->live < group->capacity)
            repack(kept_blocks->groups.arena, group, group->live);
        return kept;
    }
    bool moves = kept == kept_blocks->groups.count;
    mt_arena_give(kept_blocks->groups.arena, group->blocks, group->capacity * sizeof *group->blocks);
    mt_table_remove(&kept_blocks->groups, row);
    return moves ? row : kept;
}

/* The index of the first block whose id is not below this one. Ids rise by at least 1, which bounds it from
 * both ends, and exactly in a group without holes. */
MT_INLINE unsigned place_of(const struct mt_block_group *group, unsigned id)
{
    const struct mt_packed_block *blocks = group->blocks;
    if (!group->used || blocks[group->used - 1].id < id)
        return group->used;
    unsigned last = group->used - 1U, behind = blocks[last].id - id, low = last - MT_MIN(last, behind);
    if (blocks[low].id >= id)
        return low;
    for (unsigned count = MT_MIN(last, id) - low; count > 1;) {
        unsigned half = count / 2;
        low += blocks[low + half].id < id ? half : 0;
        count -= half;
    }
    return low + 1;
}

static struct mt_block_group *open_group(struct mt_kept_blocks *kept_blocks, uint64_t number)
{
    uint32_t row = MT_TABLE_CLAIM(&kept_blocks->groups, &number);
    kept_blocks->newest = row && kept_blocks->newest ? trim(kept_blocks, kept_blocks->newest, row) : row;
    return kept_blocks->newest ? group_at(kept_blocks, kept_blocks->newest) : NULL;
}

struct mt_packed_block *mt_kept_blocks_claim(struct mt_kept_blocks *kept_blocks, uint64_t id)
{
    struct mt_block_group *group = group_at(kept_blocks, kept_blocks->newest);
    if (MT_UNLIKELY(!kept_blocks->newest || group->number != id / GROUP_IDS))
        group = open_group(kept_blocks, id / GROUP_IDS);
    if (MT_UNLIKELY(!group || (group->used == group->capacity && group->used < GROUP_IDS &&
                               !repack(kept_blocks->groups.arena, group, 3U * group->live / 2 + 1)))) {
        kept_blocks->scratch = (struct mt_packed_block){0};
        return &kept_blocks->scratch;
    }
    unsigned place = place_of(group, id % GROUP_IDS);
    struct mt_packed_block *block = &group->blocks[place];
    if (place == group->used || block->id != id % GROUP_IDS) {
        if (MT_UNLIKELY(place < group->used))
            memmove(block + 1, block, (group->used - place) * sizeof *block);
        *block = (struct mt_packed_block){.id = id % GROUP_IDS};
        group->used++;
    }
    group->live += !block->account;
    return block;
}

struct mt_packed_block *mt_kept_blocks_find(const struct mt_kept_blocks *kept_blocks, uint64_t id,
                                            uint32_t *row)
{
    uint64_t number = id / GROUP_IDS;
    *row = kept_blocks->newest;
    if (group_at(kept_blocks, *row)->number != number || !*row)
        *row = MT_TABLE_FIND(&kept_blocks->groups, &number);
    const struct mt_block_group *group = group_at(kept_blocks, *row);
    unsigned place = place_of(group, id % GROUP_IDS);
    if (place == group->used)
        return NULL;
    struct mt_packed_block *block = &group->blocks[place];
    return block->id == id % GROUP_IDS && block->account ? block : NULL;
}

MT_INLINE void release_wide(struct mt_kept_blocks *kept_blocks, const struct mt_packed_block *block)
{
    if (MT_UNLIKELY(block->account & MT_WIDE)) {
        struct mt_wide_block *wide = mt_table_row(&kept_blocks->wide, block->account - MT_WIDE);
        wide->next_unused = kept_blocks->unused_wide;
        kept_blocks->unused_wide = block->account - MT_WIDE;
    }
}

void mt_kept_blocks_remove(struct mt_kept_blocks *kept_blocks, uint32_t row, struct mt_packed_block *block)
{
    struct mt_block_group *group = group_at(kept_blocks, row);
    release_wide(kept_blocks, block);
    block->account = 0;
    group->live--;
    if (row != kept_blocks->newest && 3 * group->live < group->capacity)
        kept_blocks->newest = trim(kept_blocks, row, kept_blocks->newest);
}

struct mt_wide_block *mt_kept_blocks_widen(struct mt_kept_blocks *kept_blocks, struct mt_packed_block *block)
{
    if (block->account & MT_WIDE)
        return mt_table_row(&kept_blocks->wide, block->account - MT_WIDE);
    uint32_t row =
        kept_blocks->unused_wide ? kept_blocks->unused_wide : mt_table_add(&kept_blocks->wide, NULL);
    struct mt_wide_block *wide = mt_table_row(&kept_blocks->wide, row);
    kept_blocks->unused_wide = wide->next_unused;
    *wide = mt_kept_blocks_read(kept_blocks, block);
    block->account = MT_WIDE | row;
    return wide;
}

void mt_kept_blocks_await(struct mt_kept_blocks *kept_blocks, uint64_t id, const struct mt_wide_block *change)
{
    struct mt_packed_block *block = mt_kept_blocks_claim(kept_blocks, id);
    block->bytes = 0;
    struct mt_wide_block *wide = mt_kept_blocks_widen(kept_blocks, block);
    wide->ending = MT_MAX(wide->ending, change->ending);
    wide->bytes += change->bytes;
    wide->interval = MT_MAX(wide->interval, change->interval);
}

void mt_kept_blocks_set(struct mt_kept_blocks *kept_blocks, struct mt_packed_block *block, uint32_t account,
                        uint64_t bytes, uint32_t born)
{
    release_wide(kept_blocks, block);
    *block = (struct mt_packed_block){block->id, bytes % (1 << MT_SMALL_SIZE_BITS), account, born};
    if (MT_UNLIKELY(bytes >> MT_SMALL_SIZE_BITS))
        mt_kept_blocks_widen(kept_blocks, block)->bytes = bytes;
}
