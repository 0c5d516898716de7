#include "tracer/tree.h"

#include "tracer/define.h"
#include "tracer/memory.h"

enum {
    FIRST_BITS = 8,
    BOUNDED_BITS = 17,
    UNBOUNDED_BITS = 26,
    BOUNDED_PARENTS = 1 << 19,
    UNBOUNDED_PARENTS = 1 << 23,
    SMALL_TREE_BYTES = 256 << 10,
};

struct mt_tree mt_tree;

static size_t branch_bytes(uint32_t parents)
{
    return ((size_t)parents >> MT_TREE_AGE_BITS << MT_TREE_BUCKET_BITS) * MT_TREE_WAYS *
           sizeof *mt_tree.branches;
}

int mt_tree_start(bool bounded)
{
    uint32_t parents = bounded ? BOUNDED_PARENTS : UNBOUNDED_PARENTS;
    size_t heirs_at = branch_bytes(parents), bytes = heirs_at + parents * sizeof *mt_tree.heirs;
    char *memory = bounded ? mt_memory_map(bytes) : mt_memory_map_huge(bytes, SMALL_TREE_BYTES);
    if (memory) {
        if (!bounded)
            mt_memory_keep_small(memory + heirs_at, SMALL_TREE_BYTES);
        mt_tree.branches = (_Atomic uint64_t *)memory;
        mt_tree.heirs = (uint32_t *)(memory + heirs_at);
        mt_tree.parent_limit = parents;
    }
    return mt_cache_start(&mt_tree.overflow, FIRST_BITS, bounded ? BOUNDED_BITS : UNBOUNDED_BITS);
}

/* Heirs can stay: nothing leads to them any more. */
void mt_tree_clear(void)
{
    mt_memory_discard(mt_tree.branches, branch_bytes(mt_tree.parent_limit));
    mt_cache_clear(&mt_tree.overflow);
}

/* Ways fill in order, so a bucket whose last way is empty has never overflowed. */
static bool add_branch(uint32_t parent, uint32_t site, uint32_t node)
{
    if (!mt_tree_may_branch(parent, site))
        return false;
    _Atomic uint64_t *bucket = mt_tree_bucket(parent, site);
    for (unsigned ways = mt_arch_match_words(bucket, UINT64_MAX, 0); ways; ways &= ways - 1) {
        uint64_t vacant = 0;
        if (node >> MT_TREE_NODE_BITS) /* too large: a word that matches nothing sends lookups on */
            atomic_compare_exchange_strong(&bucket[__builtin_ctz(ways)], &vacant, 1);
        else if (atomic_compare_exchange_strong(&bucket[__builtin_ctz(ways)], &vacant,
                                                mt_tree_label(parent, site) | node))
            return true;
    }
    return false;
}

uint32_t mt_tree_add(struct mt_stream *definitions, uint32_t parent, const uint32_t *sites, uint32_t count)
{
    uint32_t first = mt_define_nodes(definitions, parent, sites, count);
    for (uint32_t i = count; first && i-- > 0;) {
        uint32_t node = first + i, above = i > 0 ? node - 1 : parent;
        if (i > 0 && above < mt_tree.parent_limit)
            mt_tree.heirs[above] = sites[i];
        else if (!add_branch(above, sites[i], node))
            mt_cache_put(&mt_tree.overflow, (uint64_t)above << 32 | sites[i], node);
    }
    return first;
}
