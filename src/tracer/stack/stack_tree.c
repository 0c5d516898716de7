#include "tracer/stack/stack_tree.h"

#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"
#include "tracer/output/definitions.h"
#include "tracer/state/after_fork.h"

enum {
    FIRST_BITS = 8,
    BOUNDED_BITS = 17,
    UNBOUNDED_BITS = 24,
    FIRST_SEGMENT_BITS = 12,
    BOUNDED_PARENTS = 1 << 19,
    REGION_PARENTS = 1 << MT_STACK_TREE_REGION_BITS,
    SMALL_TREE_BYTES = 256 << 10,
};

struct mt_stack_tree mt_stack_tree;

MT_KEPT_AFTER_FORK(mt_stack_tree);

static size_t branch_bytes(uint32_t parents)
{
    return ((size_t)parents >> MT_STACK_TREE_AGE_BITS << MT_STACK_TREE_BUCKET_BITS) * MT_STACK_TREE_WAYS *
           sizeof(uint64_t);
}

static size_t region_bytes(uint32_t parents)
{
    return branch_bytes(parents) + parents * sizeof(uint32_t);
}

/* Returns false if there is no memory. */
static bool add_region(char *memory, uint32_t parents)
{
    uint32_t first = mt_stack_tree.parent_limit;
    if (!memory)
        return false;
    mt_stack_tree.regions[first >> MT_STACK_TREE_REGION_BITS] = (struct mt_stack_tree_region){
        (uint32_t *)((uintptr_t)memory + branch_bytes(parents) - first * sizeof(uint32_t)),
        (_Atomic uint64_t *)((uintptr_t)memory - branch_bytes(first))};
    mt_stack_tree.parent_limit = first + parents;
    return true;
}

int mt_stack_tree_start(bool bounded)
{
    uint32_t parents = bounded ? BOUNDED_PARENTS : REGION_PARENTS;
    char *memory = bounded ? mt_memory_map(region_bytes(parents))
                           : mt_memory_map_huge(region_bytes(parents), SMALL_TREE_BYTES);
    if (memory && !bounded)
        mt_memory_keep_small(memory + branch_bytes(parents), SMALL_TREE_BYTES);
    mt_stack_tree.parent_limit = 0;
    mt_stack_tree.is_growing = !add_region(memory, parents) || bounded;
    mt_stack_tree.is_bounded = bounded;
    return mt_lossy_map_start(&mt_stack_tree.overflow, FIRST_BITS, bounded ? BOUNDED_BITS : UNBOUNDED_BITS);
}

static void grow_on_private_stack(void *unused)
{
    (void)unused;
    if (!atomic_exchange(&mt_stack_tree.is_growing, true))
        mt_stack_tree.is_growing =
            !add_region(mt_memory_map_huge(region_bytes(REGION_PARENTS), 0), REGION_PARENTS) ||
            mt_stack_tree.parent_limit == (uint32_t)MT_STACK_TREE_REGIONS * REGION_PARENTS;
}

/* The chains can stay: nothing leads to them any more. */
void mt_stack_tree_clear(void)
{
    for (uint32_t first = 0, limit = mt_stack_tree.parent_limit; first < limit; first += REGION_PARENTS)
        mt_memory_discard((char *)mt_stack_tree_region_of(first)->branches + branch_bytes(first),
                          branch_bytes(MT_MIN(limit - first, REGION_PARENTS)));
    mt_lossy_map_clear(&mt_stack_tree.overflow);
    if (mt_stack_tree.segments.table)
        mt_lossy_map_clear(&mt_stack_tree.segments);
}

/* Ways fill in order, so a bucket whose last way is empty has never overflowed. */
static bool add_branch(uint32_t parent, uint32_t site, uint32_t node)
{
    const struct mt_stack_tree_region *region = mt_stack_tree_region_of(parent);
    if (!region || !mt_stack_tree_may_branch(parent, site))
        return false;
    _Atomic uint64_t *bucket = mt_stack_tree_bucket(region, parent, site);
    for (unsigned ways = mt_arch_match_words(bucket, UINT64_MAX, 0); ways; ways &= ways - 1) {
        uint64_t vacant = 0;
        if (node >> MT_STACK_TREE_NODE_BITS) /* too large: a word that matches nothing sends lookups on */
            atomic_compare_exchange_strong(&bucket[__builtin_ctz(ways)], &vacant, 1);
        else if (atomic_compare_exchange_strong(&bucket[__builtin_ctz(ways)], &vacant,
                                                mt_stack_tree_label(parent, site) | node))
            return true;
    }
    return false;
}

uint32_t mt_stack_tree_add(struct mt_stream *definitions, uint32_t parent, const uint32_t *sites,
                           uint32_t count)
{
    uint32_t first = mt_define_nodes(definitions, parent, sites, count);
    if (MT_UNLIKELY(!mt_stack_tree_region_of(first + count)) && !mt_stack_tree.is_growing)
        mt_private_stack_run(grow_on_private_stack, NULL);
    for (uint32_t i = count; first && i-- > 0;) {
        uint32_t node = first + i, above = i > 0 ? node - 1 : parent;
        const struct mt_stack_tree_region *region = mt_stack_tree_region_of(above);
        if (i > 0 && region)
            region->chain_sites[above] = sites[i];
        else if (!add_branch(above, sites[i], node))
            mt_lossy_map_put(&mt_stack_tree.overflow, (uint64_t)above << 32 | sites[i], node);
    }
    return first;
}

bool mt_stack_tree_is_full(void)
{
    /* Relaxed: a chain that is added late only changes once where some segments start. */
    return mt_stack_tree.is_bounded &&
           atomic_load_explicit(&mt_next_ids.node, memory_order_relaxed) >= BOUNDED_PARENTS;
}

/* The two hashes have 96 bits together, so different chains are never taken for one in practice. */
uint32_t mt_stack_tree_find_segment(struct mt_stream *definitions, uint32_t parent, const uint32_t *sites,
                                    uint32_t count)
{
    struct mt_lossy_map *segments = &mt_stack_tree.segments;
    if (!segments->table && mt_lossy_map_start(segments, FIRST_SEGMENT_BITS, UNBOUNDED_BITS) < 0)
        return mt_define_nodes(definitions, parent, sites, count);
    uint64_t key = mt_lossy_map_hash((uint64_t)count << 32 | parent, sites, count * sizeof *sites);
    uint64_t check = mt_crc(parent, sites, count * sizeof *sites);
    uint64_t found = mt_lossy_map_get(mt_lossy_map_current(segments), key);
    if (found && found >> 32 == check)
        return (uint32_t)found;
    uint32_t first = mt_define_nodes(definitions, parent, sites, count);
    if (first)
        mt_lossy_map_put(segments, key, check << 32 | first);
    return first;
}
