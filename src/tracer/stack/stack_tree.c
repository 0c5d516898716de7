#include "tracer/stack/stack_tree.h"

#include "tracer/os/memory.h"
#include "tracer/output/definitions.h"
#include "tracer/state/after_fork.h"

enum {
    FIRST_BITS = 8,
    BOUNDED_BITS = 17,
    UNBOUNDED_BITS = 26,
    FIRST_SEGMENT_BITS = 12,
    BOUNDED_PARENTS = 1 << 19,
    UNBOUNDED_PARENTS = 1 << 23,
    SMALL_TREE_BYTES = 256 << 10,
};

struct mt_stack_tree mt_stack_tree;

MT_KEPT_AFTER_FORK(mt_stack_tree);

static size_t branch_bytes(uint32_t parents)
{
    return ((size_t)parents >> MT_STACK_TREE_AGE_BITS << MT_STACK_TREE_BUCKET_BITS) * MT_STACK_TREE_WAYS *
           sizeof *mt_stack_tree.branches;
}

int mt_stack_tree_start(bool bounded)
{
    uint32_t parents = bounded ? BOUNDED_PARENTS : UNBOUNDED_PARENTS;
    size_t chain_sites_at = branch_bytes(parents),
           bytes = chain_sites_at + parents * sizeof *mt_stack_tree.chain_sites;
    char *memory = bounded ? mt_memory_map(bytes) : mt_memory_map_huge(bytes, SMALL_TREE_BYTES);
    if (memory) {
        if (!bounded)
            mt_memory_keep_small(memory + chain_sites_at, SMALL_TREE_BYTES);
        mt_stack_tree.branches = (_Atomic uint64_t *)memory;
        mt_stack_tree.chain_sites = (uint32_t *)(memory + chain_sites_at);
        mt_stack_tree.parent_limit = parents;
    }
    mt_stack_tree.is_bounded = bounded;
    return mt_lossy_map_start(&mt_stack_tree.overflow, FIRST_BITS, bounded ? BOUNDED_BITS : UNBOUNDED_BITS);
}

/* The chains can stay: nothing leads to them any more. */
void mt_stack_tree_clear(void)
{
    mt_memory_discard(mt_stack_tree.branches, branch_bytes(mt_stack_tree.parent_limit));
    mt_lossy_map_clear(&mt_stack_tree.overflow);
    if (mt_stack_tree.segments.table)
        mt_lossy_map_clear(&mt_stack_tree.segments);
}

/* Ways fill in order, so a bucket whose last way is empty has never overflowed. */
static bool add_branch(uint32_t parent, uint32_t site, uint32_t node)
{
    if (!mt_stack_tree_may_branch(parent, site))
        return false;
    _Atomic uint64_t *bucket = mt_stack_tree_bucket(parent, site);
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
    for (uint32_t i = count; first && i-- > 0;) {
        uint32_t node = first + i, above = i > 0 ? node - 1 : parent;
        if (i > 0 && above < mt_stack_tree.parent_limit)
            mt_stack_tree.chain_sites[above] = sites[i];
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
