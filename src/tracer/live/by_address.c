#include "tracer/dense.h"

#include "tracer/memory.h"

#include <errno.h>

enum {
    LEAVES = 1 << (MT_ADDRESS_BITS - MT_DENSE_LEAF_BITS),
    LISTS_PER_LEAF = 1 << (MT_DENSE_LEAF_BITS - MT_DENSE_REGION_BITS),
    GROUP_BYTES = MT_DENSE_GROUP_SLOTS * sizeof(mt_dense_slot),
    STOCK_BYTES = 1 << 20,
    MOST_HUGE_STOCKS = 2,
    QUICK_SECONDS = 2,
    EAGER_GRIDS = 1 << 14,
    LARGE_BYTES = 512, /* too few of these fit a region to pay for its list */
};

_Atomic(mt_dense_link *) *mt_dense_leaves;

_Atomic uint64_t mt_dense_id_limit;

/* A grid is faster than a group, so the first few MiB are spent on grids whether needed or not. */
static _Atomic int eager_grids;

static _Atomic int huge_stocks; /* that may still be granted */

void mt_dense_admit(bool admits)
{
    mt_dense_id_limit = admits ? UINT64_C(1) << (64 - MT_DENSE_ID_SHIFT) : 0;
}

int mt_dense_start(bool thrifty)
{
    eager_grids = thrifty ? EAGER_GRIDS / 8 : EAGER_GRIDS;
    huge_stocks = thrifty ? 0 : MOST_HUGE_STOCKS;
    mt_dense_admit(true);
    mt_dense_leaves = mt_memory_map(LEAVES * sizeof *mt_dense_leaves);
    return mt_dense_leaves ? 0 : -ENOMEM;
}

static mt_dense_link *leaf_for(uintptr_t address)
{
    _Atomic(mt_dense_link *) *place = &mt_dense_leaves[address >> MT_DENSE_LEAF_BITS];
    mt_dense_link *leaf = *place;
    if (leaf)
        return leaf;
    mt_dense_link *fresh = mt_memory_map(LISTS_PER_LEAF * sizeof *fresh);
    if (!fresh || atomic_compare_exchange_strong(place, &leaf, fresh))
        return fresh;
    mt_memory_unmap(fresh, LISTS_PER_LEAF * sizeof *fresh);
    return leaf;
}

/* A huge page is resident before it is used, so only a few writers get them, and only while they use up their
 * stock quickly. */
static bool restock(struct mt_dense_stock *stock)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    bool is_quick = stock->end && now.tv_sec - stock->second <= QUICK_SECONDS;
    bool may_be_huge = stock->may_be_huge || (is_quick && huge_stocks > 0 && huge_stocks-- > 0);
    char *memory = is_quick && may_be_huge ? mt_memory_map_huge(MT_HUGE_PAGE_BYTES, 0) : NULL;
    size_t bytes = memory ? MT_HUGE_PAGE_BYTES : STOCK_BYTES;
    if (!memory)
        memory = mt_memory_map(bytes);
    if (!memory)
        return false;
    *stock = (struct mt_dense_stock){memory, memory + bytes, now.tv_sec, may_be_huge};
    return true;
}

/* Groups come from the stock's start and grids from its end, so that each group is one cache line. */
static uintptr_t new_link(struct mt_dense_stock *stock, uintptr_t next)
{
    if (stock->end - stock->next < (ptrdiff_t)sizeof(struct mt_dense_grid) && !restock(stock))
        return 0;
    bool is_eager = eager_grids > 0 && eager_grids-- > 0;
    if (!next && !is_eager)
        return (uintptr_t)(stock->next += GROUP_BYTES) - GROUP_BYTES;
    struct mt_dense_grid *grid = (struct mt_dense_grid *)stock->end - 1;
    stock->end = (char *)grid;
    grid->next = next;
    return (uintptr_t)grid | MT_DENSE_IS_GRID;
}

static bool fill(mt_dense_slot *slot, uint64_t word)
{
    uint64_t vacant = 0;
    return !atomic_load_explicit(slot, memory_order_relaxed) &&
           atomic_compare_exchange_strong(slot, &vacant, word);
}

static bool fill_any(uintptr_t link, uintptr_t address, uint64_t word)
{
    for (; link & MT_DENSE_IS_GRID; link = mt_dense_grid_at(link)->next)
        if (fill(mt_dense_grid_slot(link, address), word))
            return true;
    for (int i = 0; link && i < MT_DENSE_GROUP_SLOTS; i++)
        if (fill((mt_dense_slot *)link + i, word))
            return true;
    return false;
}

bool mt_dense_put_slow(struct mt_dense_stock *stock, uintptr_t address, uint64_t word, uint64_t *displaced_id)
{
    mt_dense_link *leaf = leaf_for(address);
    if (!leaf)
        return false;
    *displaced_id = mt_dense_take(address).id;
    mt_dense_link *list = mt_dense_list(leaf, address);
    for (uintptr_t link = *list; !fill_any(link, address, word); link = *list) {
        bool is_worth_it = mt_dense_block(word).size < LARGE_BYTES || eager_grids > 0;
        uintptr_t fresh = is_worth_it ? new_link(stock, link) : 0;
        if (!fresh)
            return false;
        atomic_compare_exchange_strong(list, &link, fresh);
    }
    return true;
}

static bool visit_slots(mt_dense_slot *slots, size_t count, uintptr_t region, mt_live_visitor *visit,
                        void *context)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word = atomic_load_explicit(&slots[i], memory_order_relaxed);
        struct mt_live_block block = mt_dense_block(word);
        if (word && !visit(region | (word & MT_DENSE_TAG_MASK) << 3, &block, context))
            return false;
    }
    return true;
}

bool mt_dense_visit(mt_live_visitor *visit, void *context)
{
    for (uintptr_t top = 0; mt_dense_leaves && top < LEAVES; top++) {
        mt_dense_link *leaf = mt_dense_leaves[top];
        for (uintptr_t i = 0; leaf && i < LISTS_PER_LEAF; i++) {
            uintptr_t region = top << MT_DENSE_LEAF_BITS | i << MT_DENSE_REGION_BITS, link = leaf[i];
            for (; link & MT_DENSE_IS_GRID; link = mt_dense_grid_at(link)->next)
                if (!visit_slots(mt_dense_grid_at(link)->slots, MT_DENSE_GRID_SLOTS, region, visit, context))
                    return false;
            if (link && !visit_slots((mt_dense_slot *)link, MT_DENSE_GROUP_SLOTS, region, visit, context))
                return false;
        }
    }
    return true;
}
