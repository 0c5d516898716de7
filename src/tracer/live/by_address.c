#include "tracer/live/by_address.h"

#include "common/clock.h"
#include "tracer/os/memory.h"
#include "tracer/state/after_fork.h"

#include <errno.h>

enum {
    LEAVES = 2 * MT_LIVE_OBJECT >> MT_BY_ADDRESS_LEAF_BITS,
    LISTS_PER_LEAF = 1 << (MT_BY_ADDRESS_LEAF_BITS - MT_BY_ADDRESS_REGION_BITS),
    GROUP_BYTES = MT_BY_ADDRESS_GROUP_SLOTS * sizeof(mt_by_address_slot),
    STOCK_BYTES = 1 << 20,
    MOST_HUGE_STOCKS = 2,
    QUICK_SECONDS = 2,
    EAGER_GRIDS = 1 << 14,
    LARGE_BYTES = 512, /* too few of these fit a region to pay for its list */
};

_Atomic(mt_by_address_link *) *mt_by_address_leaves;

_Atomic uint64_t mt_by_address_id_limit;

/* A grid is faster than a group, so the first few MiB are spent on grids whether needed or not. */
static _Atomic int eager_grids;

static _Atomic int huge_stocks; /* that may still be granted */

/* Inherited blocks are still live, and ids below `first_id` tell them apart. */
MT_KEPT_AFTER_FORK(mt_by_address_leaves, mt_by_address_id_limit, eager_grids, huge_stocks);

void mt_by_address_admit(bool admits)
{
    mt_by_address_id_limit = admits ? UINT64_C(1) << (64 - MT_BY_ADDRESS_ID_SHIFT) : 0;
}

int mt_by_address_start(bool thrifty)
{
    eager_grids = thrifty ? EAGER_GRIDS / 8 : EAGER_GRIDS;
    huge_stocks = thrifty ? 0 : MOST_HUGE_STOCKS;
    mt_by_address_admit(true);
    mt_by_address_leaves = mt_memory_map(LEAVES * sizeof *mt_by_address_leaves);
    return mt_by_address_leaves ? 0 : -ENOMEM;
}

static mt_by_address_link *leaf_for(uintptr_t address)
{
    _Atomic(mt_by_address_link *) *place = &mt_by_address_leaves[address >> MT_BY_ADDRESS_LEAF_BITS];
    mt_by_address_link *leaf = *place;
    if (leaf)
        return leaf;
    mt_by_address_link *fresh = mt_memory_map(LISTS_PER_LEAF * sizeof *fresh);
    if (!fresh || atomic_compare_exchange_strong(place, &leaf, fresh))
        return fresh;
    mt_memory_unmap(fresh, LISTS_PER_LEAF * sizeof *fresh);
    return leaf;
}

/* The stock is aligned, and its slots' births follow it. */
static bool restock_with_births(struct mt_by_address_stock *stock)
{
    size_t bytes = STOCK_BYTES + STOCK_BYTES / sizeof(mt_by_address_slot) * sizeof(struct mt_block_birth);
    char *memory = mt_memory_map(bytes + STOCK_BYTES);
    if (!memory)
        return false;
    memory += -(uintptr_t)memory % STOCK_BYTES;
    *stock = (struct mt_by_address_stock){.next = memory, .end = memory + STOCK_BYTES};
    return true;
}

struct mt_block_birth *mt_by_address_birth(uintptr_t address)
{
    uintptr_t slot = mt_by_address_can_hold(address) ? (uintptr_t)mt_by_address_find(address) : 0;
    uintptr_t place = slot % STOCK_BYTES;
    return slot ? (struct mt_block_birth *)(slot - place + STOCK_BYTES) + place / sizeof(mt_by_address_slot)
                : NULL;
}

/* A huge page is resident before it is used, so only a few writers get them, and only while they use up their
 * stock quickly. */
static bool restock(struct mt_by_address_stock *stock)
{
    if (mt_births_are_kept)
        return restock_with_births(stock);
    struct timespec now = mt_clock_read(CLOCK_MONOTONIC_COARSE);
    bool is_quick = stock->end && now.tv_sec - stock->second <= QUICK_SECONDS;
    bool may_be_huge = stock->may_be_huge || (is_quick && huge_stocks > 0 && huge_stocks-- > 0);
    char *memory = is_quick && may_be_huge ? mt_memory_map_huge(MT_HUGE_PAGE_BYTES, 0) : NULL;
    size_t bytes = memory ? MT_HUGE_PAGE_BYTES : STOCK_BYTES;
    if (!memory)
        memory = mt_memory_map(bytes);
    if (!memory)
        return false;
    *stock = (struct mt_by_address_stock){memory, memory + bytes, now.tv_sec, may_be_huge};
    return true;
}

/* Groups come from the stock's start and grids from its end, so that each group is one cache line. */
static uintptr_t new_link(struct mt_by_address_stock *stock, uintptr_t next)
{
    if (stock->end - stock->next < (ptrdiff_t)sizeof(struct mt_by_address_grid) && !restock(stock))
        return 0;
    bool is_eager = eager_grids > 0 && eager_grids-- > 0;
    if (!next && !is_eager)
        return (uintptr_t)(stock->next += GROUP_BYTES) - GROUP_BYTES;
    struct mt_by_address_grid *grid = (struct mt_by_address_grid *)stock->end - 1;
    stock->end = (char *)grid;
    grid->next = next;
    return (uintptr_t)grid | MT_BY_ADDRESS_IS_GRID;
}

static bool fill(mt_by_address_slot *slot, uint64_t word)
{
    uint64_t vacant = 0;
    return !atomic_load_explicit(slot, memory_order_relaxed) &&
           atomic_compare_exchange_strong(slot, &vacant, word);
}

static bool fill_any(uintptr_t link, uintptr_t address, uint64_t word)
{
    for (; link & MT_BY_ADDRESS_IS_GRID; link = mt_by_address_grid_at(link)->next)
        if (fill(mt_by_address_grid_slot(link, address), word))
            return true;
    for (int i = 0; link && i < MT_BY_ADDRESS_GROUP_SLOTS; i++)
        if (fill((mt_by_address_slot *)link + i, word))
            return true;
    return false;
}

bool mt_by_address_put_slow(struct mt_by_address_stock *stock, uintptr_t address, uint64_t word,
                            uint64_t *displaced_id)
{
    mt_by_address_link *leaf = leaf_for(address);
    if (!leaf)
        return false;
    *displaced_id = mt_by_address_take(address).id;
    mt_by_address_link *list = mt_by_address_list(leaf, address);
    for (uintptr_t link = *list; !fill_any(link, address, word); link = *list) {
        bool is_worth_it = mt_by_address_block(word).size < LARGE_BYTES || eager_grids > 0;
        uintptr_t fresh = is_worth_it ? new_link(stock, link) : 0;
        if (!fresh)
            return false;
        atomic_compare_exchange_strong(list, &link, fresh);
    }
    return true;
}

static bool visit_slots(mt_by_address_slot *slots, size_t count, uintptr_t region, mt_live_visitor *visit,
                        void *context)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word = atomic_load_explicit(&slots[i], memory_order_relaxed);
        struct mt_live_block block = mt_by_address_block(word);
        if (word && !visit(region | (word & MT_BY_ADDRESS_TAG_MASK) << 3, &block, context))
            return false;
    }
    return true;
}

bool mt_by_address_visit(mt_live_visitor *visit, void *context)
{
    for (uintptr_t top = 0; mt_by_address_leaves && top < LEAVES; top++) {
        mt_by_address_link *leaf = mt_by_address_leaves[top];
        for (uintptr_t i = 0; leaf && i < LISTS_PER_LEAF; i++) {
            uintptr_t region = top << MT_BY_ADDRESS_LEAF_BITS | i << MT_BY_ADDRESS_REGION_BITS,
                      link = leaf[i];
            for (; link & MT_BY_ADDRESS_IS_GRID; link = mt_by_address_grid_at(link)->next)
                if (!visit_slots(mt_by_address_grid_at(link)->slots, MT_BY_ADDRESS_GRID_SLOTS, region, visit,
                                 context))
                    return false;
            if (link &&
                !visit_slots((mt_by_address_slot *)link, MT_BY_ADDRESS_GROUP_SLOTS, region, visit, context))
                return false;
        }
    }
    return true;
}
