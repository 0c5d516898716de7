/* tree.h: the prefix tree of all of the process's stacks, shared by its threads.
 * New nodes come in chains with consecutive ids. Only a chain's first node is hashed; the others are found by
 * reading on in an array, which takes 4 bytes a node and few cache misses. A node that is not found is
 * defined again under a new id, which costs only space. */
#pragma once

#include "tracer/cache.h"
#include "tracer/stream.h"

struct mt_tree {
    /* By id: the site of the next id, if that is this node's child. An entry is written before its chain's
     * first node is put in `chains`, which publishes it. */
    uint32_t *heirs;
    uint32_t heir_count;
    struct mt_cache chains; /* from parent << 32 | site to a node */
};

extern MT_HIDDEN struct mt_tree mt_tree;

/* A bounded tree starts to forget at a few MiB. */
int mt_tree_start(bool bounded);
void mt_tree_clear(void);

/* 0 if unknown. `chains` is the current table of mt_tree.chains. */
MT_INLINE uint32_t mt_tree_child(mt_cache_table chains, uint32_t parent, uint32_t site)
{
    if (parent < mt_tree.heir_count && mt_tree.heirs[parent] == site)
        return parent + 1;
    uint64_t key = (uint64_t)parent << 32 | site;
    return (uint32_t)mt_cache_get(chains, key);
}

/* As mt_define_nodes(), and remembers the nodes. */
uint32_t mt_tree_add(struct mt_stream *definitions, uint32_t parent, const uint32_t *sites, uint32_t count);
