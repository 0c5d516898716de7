/* stack_tree.h: the prefix tree of all of the process's stacks, shared by its threads without locks.
 * Programs with deep recursion have millions of nodes, so a child is looked for in three places, the cheapest
 * first. New nodes come in chains with consecutive ids, so most come right after their parent, and are found
 * by reading on in an array. A chain's first node is a *branch*, hashed into a small table that it shares
 * only with parents of about its own parent's age. What does not fit there is in a cache. A node that is not
 * found is defined again under a new id, which costs only space.
 * A bounded tree that is full takes no more nodes, so what it finds no longer changes. The rest of a stack is
 * then remembered in *segments*, which cost one entry for many nodes. So no stack is defined for ever anew.
 */
#pragma once

#include "arch/cpu.h"
#include "tracer/output/stream.h"
#include "tracer/stack/lossy_map.h"

enum {
    MT_STACK_TREE_AGE_BITS = 14,    /* so many parents share a table of branches, with a slot for every two */
    MT_STACK_TREE_BUCKET_BITS = 10, /* buckets in one such table */
    MT_STACK_TREE_WAYS = 8,
    MT_STACK_TREE_FIRST_BRANCHING =
        1024, /* earlier parents use the cache, which costs a short process fewer pages */
    MT_STACK_TREE_SEGMENT_NODES = 32,
    MT_STACK_TREE_NODE_BITS = 28,
    MT_STACK_TREE_SITE_BITS = 64 - MT_STACK_TREE_AGE_BITS - MT_STACK_TREE_NODE_BITS,
    MT_STACK_TREE_REGION_BITS = 23, /* so many parents share a mapping */
    MT_STACK_TREE_REGIONS = 16,
};

/* Both are indexed as if all earlier regions lay before them. */
struct mt_stack_tree_region {
    uint32_t *chain_sites;      /* by parent: the site of node parent + 1, if that is its child */
    _Atomic uint64_t *branches; /* label | node, or 0 */
};

struct mt_stack_tree {
    _Atomic uint32_t parent_limit; /* parents below this have a region. Publishes those */
    _Atomic bool is_growing;       /* or cannot */
    struct mt_stack_tree_region regions[MT_STACK_TREE_REGIONS];
    struct mt_lossy_map overflow; /* from parent << 32 | site to a node */
    struct mt_lossy_map segments; /* from a hash of parent and sites to another hash << 32 | first node */
    bool is_bounded;
};

extern MT_HIDDEN struct mt_stack_tree mt_stack_tree;

/* A bounded tree is full at a few MiB. */
int mt_stack_tree_start(bool bounded);
void mt_stack_tree_clear(void);

/* NULL if the parent has none. */
MT_INLINE const struct mt_stack_tree_region *mt_stack_tree_region_of(uint32_t parent)
{
    return MT_LIKELY(parent < atomic_load_explicit(&mt_stack_tree.parent_limit, memory_order_acquire))
               ? &mt_stack_tree.regions[parent >> MT_STACK_TREE_REGION_BITS]
               : NULL;
}

MT_INLINE bool mt_stack_tree_may_branch(uint32_t parent, uint32_t site)
{
    return parent >= MT_STACK_TREE_FIRST_BRANCHING && !(site >> MT_STACK_TREE_SITE_BITS);
}

MT_INLINE uint64_t mt_stack_tree_label(uint32_t parent, uint32_t site)
{
    return ((uint64_t)parent << MT_STACK_TREE_SITE_BITS | site) << MT_STACK_TREE_NODE_BITS;
}

MT_INLINE _Atomic uint64_t *mt_stack_tree_bucket(const struct mt_stack_tree_region *region, uint32_t parent,
                                                 uint32_t site)
{
    size_t bucket = ((uint64_t)site << 32 | parent) * MT_GOLDEN >> (64 - MT_STACK_TREE_BUCKET_BITS);
    return region->branches +
           MT_STACK_TREE_WAYS *
               ((size_t)(parent >> MT_STACK_TREE_AGE_BITS) << MT_STACK_TREE_BUCKET_BITS | bucket);
}

/* Starts the cache misses that mt_stack_tree_child() will meet. */
MT_INLINE void mt_stack_tree_prefetch(uint32_t parent, uint32_t site)
{
    const struct mt_stack_tree_region *region = mt_stack_tree_region_of(parent);
    if (!region)
        return;
    __builtin_prefetch(&region->chain_sites[parent]);
    __builtin_prefetch(mt_stack_tree_bucket(region, parent, site));
}

/* 0 if unknown. */
MT_INLINE uint32_t mt_stack_tree_child(uint32_t parent, uint32_t site)
{
    const uint64_t node_mask = (UINT64_C(1) << MT_STACK_TREE_NODE_BITS) - 1;
    const struct mt_stack_tree_region *region = mt_stack_tree_region_of(parent);
    if (region && region->chain_sites[parent] == site)
        return parent + 1;
    if (MT_LIKELY(region && mt_stack_tree_may_branch(parent, site))) {
        _Atomic uint64_t *bucket = mt_stack_tree_bucket(region, parent, site);
        unsigned ways = mt_arch_match_words(bucket, ~node_mask, mt_stack_tree_label(parent, site));
        /* Pairs with the exchange in add_branch(), which publishes the chain's chain_sites. */
        if (ways)
            return (uint32_t)(atomic_load_explicit(&bucket[__builtin_ctz(ways)], memory_order_acquire) &
                              node_mask);
        if (!atomic_load_explicit(&bucket[MT_STACK_TREE_WAYS - 1], memory_order_relaxed))
            return 0;
    }
    return (uint32_t)mt_lossy_map_get(mt_lossy_map_current(&mt_stack_tree.overflow),
                                      (uint64_t)parent << 32 | site);
}

bool mt_stack_tree_is_full(void);

/* As mt_define_nodes(), for a tree that is full, unless this same chain has been defined before.
 * mt_stack_tree_child() will not find these nodes. */
uint32_t mt_stack_tree_find_segment(struct mt_stream *definitions, uint32_t parent, const uint32_t *sites,
                                    uint32_t count);

/* As mt_define_nodes(), and remembers the nodes. */
uint32_t mt_stack_tree_add(struct mt_stream *definitions, uint32_t parent, const uint32_t *sites,
                           uint32_t count);
