/* heap_unions.h: the heaps that can be added up, since no two of them share a byte. Pools and `custom` lie
 * within those. A union has a number as a heap does, but no event names it. */
#pragma once

#include "common/format.h"

enum {
    MT_HEAP_ALLOCATORS = 14, /* malloc, python and ruby: what a leak check judges */
    MT_HEAP_ALL = 15,        /* those and mmap */
};

static inline bool mt_heap_is_union(uint64_t heap)
{
    return heap == MT_HEAP_ALLOCATORS || heap == MT_HEAP_ALL;
}

/* These heaps also share one sampler. */
static inline bool mt_heap_is_allocator(uint64_t heap)
{
    return heap == MT_HEAP_MALLOC || heap == MT_HEAP_PYTHON || heap == MT_HEAP_RUBY;
}

/* False unless `whole` is a union. */
static inline bool mt_heap_is_part(uint64_t heap, uint64_t whole)
{
    return mt_heap_is_union(whole) &&
           (mt_heap_is_allocator(heap) || (heap == MT_HEAP_MMAP && whole == MT_HEAP_ALL));
}
