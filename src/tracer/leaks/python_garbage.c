#include "tracer/leaks/python_garbage.h"

struct census {
    const struct mt_heap_view *heap;
    uint32_t *pointers; /* to each block, from other unseen ones or to itself as an object */
};

static void count_pointers(const struct mt_link *link, size_t count, void *context)
{
    const struct census *census = context;
    const struct mt_heap_view *heap = census->heap;
    for (; count; count--, link++)
        if (link->holder->colour == MT_UNSEEN &&
            (link->held != link->holder ||
             link->value ==
                 (uintptr_t)mt_python_links_references(heap->python_metatype, heap->readable, link->held)))
            census->pointers[link->held - heap->index->blocks]++;
}

static void flood(struct mt_marker *marker, struct mt_indexed_block *block, enum mt_colour colour)
{
    marker->to = colour;
    mt_marker_block(marker, block);
    mt_marker_flood(marker);
}

int mt_python_garbage_mark(struct mt_marker *marker)
{
    struct mt_indexed_block *blocks = marker->heap.index->blocks, *end = blocks + marker->heap.index->count;
    struct mt_array pointers = {0};
    int rc = marker->heap.python_metatype
                 ? mt_array_reserve(&pointers, marker->heap.index->count * sizeof(uint32_t))
                 : 0;
    if (!pointers.items)
        return rc;
    struct census census = {&marker->heap, pointers.items};
    mt_links_visit(&marker->heap, count_pointers, &census);
    /* What a leak holds is set aside first, so that it stays a part of that leak. */
    for (struct mt_indexed_block *block = blocks; block < end; block++) {
        if (block->colour != MT_UNSEEN)
            continue;
        const uintptr_t *references =
            mt_python_links_references(marker->heap.python_metatype, marker->heap.readable, block);
        if (census.pointers[block - blocks] < (references ? (uint32_t)*references : 1))
            flood(marker, block, MT_LOST);
    }
    for (struct mt_indexed_block *block = blocks; block < end; block++)
        if (block->colour == MT_UNSEEN &&
            mt_python_links_references(marker->heap.python_metatype, marker->heap.readable, block))
            flood(marker, block, MT_REACHABLE);
    for (struct mt_indexed_block *block = blocks; block < end; block++)
        block->colour = block->colour == MT_LOST ? MT_UNSEEN : block->colour;
    mt_array_free(&pointers);
    return 0;
}
