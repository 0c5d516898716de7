#include "tracer/condense/survivors.h"

enum { PAGE_IDS = 1 << MT_PAGE_ID_BITS, LEAST_CAPACITY = 2 };

void mt_survivors_init(struct mt_survivors *survivors, struct mt_arena *arena)
{
    mt_table_init(&survivors->pages, arena, sizeof(struct mt_survivor_page), sizeof(uint64_t));
    mt_table_init(&survivors->odd, arena, sizeof(struct mt_odd_survivor), 0);
}

MT_INLINE struct mt_survivor_page *page_at(const struct mt_survivors *survivors, uint32_t row)
{
    return mt_table_row(&survivors->pages, row);
}

/* Drops the blocks that are gone, and leaves room for at least `wanted`. */
static bool repack(struct mt_arena *arena, struct mt_survivor_page *page, unsigned wanted)
{
    unsigned capacity = LEAST_CAPACITY;
    while (capacity < MT_MIN(wanted, PAGE_IDS))
        capacity *= 2;
    struct mt_survivor *blocks = mt_arena_take(arena, capacity * sizeof *blocks), *to = blocks;
    if (!blocks)
        return false;
    for (unsigned i = 0; i < page->used; i++)
        if (page->blocks[i].account)
            *to++ = page->blocks[i];
    mt_arena_give(arena, page->blocks, page->capacity * sizeof *blocks);
    *page = (struct mt_survivor_page){page->number, blocks, page->live, page->live, (uint16_t)capacity};
    return true;
}

/* Returns the row that the page `kept` has afterwards. */
static uint32_t trim(struct mt_survivors *survivors, uint32_t row, uint32_t kept)
{
    struct mt_survivor_page *page = page_at(survivors, row);
    if (page->live) {
        if (3 * page->live < page->capacity)
            repack(survivors->pages.arena, page, page->live);
        return kept;
    }
    bool moves = kept == survivors->pages.count;
    mt_arena_give(survivors->pages.arena, page->blocks, page->capacity * sizeof *page->blocks);
    mt_table_remove(&survivors->pages, row);
    return moves ? row : kept;
}

/* The index of the first block whose id is not below this one. Ids rise by at least 1, which bounds it from
 * both ends, and exactly in a page without holes. */
MT_INLINE unsigned place_of(const struct mt_survivor_page *page, unsigned id)
{
    const struct mt_survivor *blocks = page->blocks;
    if (!page->used || blocks[page->used - 1].id < id)
        return page->used;
    unsigned last = page->used - 1U, behind = blocks[last].id - id, low = last - MT_MIN(last, behind);
    if (blocks[low].id >= id)
        return low;
    for (unsigned count = MT_MIN(last, id) - low; count > 1;) {
        unsigned half = count / 2;
        low += blocks[low + half].id < id ? half : 0;
        count -= half;
    }
    return low + 1;
}

static struct mt_survivor_page *open_page(struct mt_survivors *survivors, uint64_t number)
{
    uint32_t row = MT_TABLE_CLAIM(&survivors->pages, &number);
    survivors->newest = row && survivors->newest ? trim(survivors, survivors->newest, row) : row;
    return survivors->newest ? page_at(survivors, survivors->newest) : NULL;
}

struct mt_survivor *mt_survivors_claim(struct mt_survivors *survivors, uint64_t id)
{
    struct mt_survivor_page *page = page_at(survivors, survivors->newest);
    if (MT_UNLIKELY(!survivors->newest || page->number != id / PAGE_IDS))
        page = open_page(survivors, id / PAGE_IDS);
    if (MT_UNLIKELY(!page || (page->used == page->capacity && page->used < PAGE_IDS &&
                              !repack(survivors->pages.arena, page, 3U * page->live / 2 + 1)))) {
        survivors->scratch = (struct mt_survivor){0};
        return &survivors->scratch;
    }
    unsigned place = place_of(page, id % PAGE_IDS);
    struct mt_survivor *block = &page->blocks[place];
    if (place == page->used || block->id != id % PAGE_IDS) {
        if (MT_UNLIKELY(place < page->used))
            memmove(block + 1, block, (page->used - place) * sizeof *block);
        *block = (struct mt_survivor){.id = id % PAGE_IDS};
        page->used++;
    }
    page->live += !block->account;
    return block;
}

struct mt_survivor *mt_survivors_find(const struct mt_survivors *survivors, uint64_t id, uint32_t *row)
{
    uint64_t number = id / PAGE_IDS;
    *row = survivors->newest;
    if (page_at(survivors, *row)->number != number || !*row)
        *row = MT_TABLE_FIND(&survivors->pages, &number);
    const struct mt_survivor_page *page = page_at(survivors, *row);
    unsigned place = place_of(page, id % PAGE_IDS);
    if (place == page->used)
        return NULL;
    struct mt_survivor *block = &page->blocks[place];
    return block->id == id % PAGE_IDS && block->account ? block : NULL;
}

MT_INLINE void release_odd(struct mt_survivors *survivors, const struct mt_survivor *block)
{
    if (MT_UNLIKELY(block->account & MT_ODD)) {
        struct mt_odd_survivor *odd = mt_table_row(&survivors->odd, block->account - MT_ODD);
        odd->next_unused = survivors->unused_odd;
        survivors->unused_odd = block->account - MT_ODD;
    }
}

void mt_survivors_remove(struct mt_survivors *survivors, uint32_t row, struct mt_survivor *block)
{
    struct mt_survivor_page *page = page_at(survivors, row);
    release_odd(survivors, block);
    block->account = 0;
    page->live--;
    if (row != survivors->newest && 3 * page->live < page->capacity)
        survivors->newest = trim(survivors, row, survivors->newest);
}

struct mt_odd_survivor *mt_survivors_widen(struct mt_survivors *survivors, struct mt_survivor *block)
{
    if (block->account & MT_ODD)
        return mt_table_row(&survivors->odd, block->account - MT_ODD);
    uint32_t row = survivors->unused_odd ? survivors->unused_odd : mt_table_add(&survivors->odd, NULL);
    struct mt_odd_survivor *odd = mt_table_row(&survivors->odd, row);
    survivors->unused_odd = odd->next_unused;
    *odd = mt_survivors_read(survivors, block);
    block->account = MT_ODD | row;
    return odd;
}

void mt_survivors_await(struct mt_survivors *survivors, uint64_t id, const struct mt_odd_survivor *change)
{
    struct mt_survivor *block = mt_survivors_claim(survivors, id);
    block->bytes = 0;
    struct mt_odd_survivor *odd = mt_survivors_widen(survivors, block);
    odd->fate = MT_MAX(odd->fate, change->fate);
    odd->bytes += change->bytes;
    odd->interval = MT_MAX(odd->interval, change->interval);
}

void mt_survivors_set(struct mt_survivors *survivors, struct mt_survivor *block, uint32_t account,
                      uint64_t bytes, uint32_t born)
{
    release_odd(survivors, block);
    *block = (struct mt_survivor){block->id, bytes % (1 << MT_SMALL_SIZE_BITS), account, born};
    if (MT_UNLIKELY(bytes >> MT_SMALL_SIZE_BITS))
        mt_survivors_widen(survivors, block)->bytes = bytes;
}
