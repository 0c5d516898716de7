#include "tracer/leaks/python_garbage.h"

struct census {
    const struct mt_marker *marker;
    const struct mt_indexed_block *holder;
    uint32_t *pointers; /* to each block, from other unseen ones or to itself as an object */
};

static void count_pointers(struct mt_range range, void *context)
{
    struct census *census = context;
    for (const uintptr_t *word = mt_marker_first_word(range); word < mt_marker_end_of_words(range); word++) {
        const struct mt_indexed_block *held = mt_marker_block_held_by(census->marker, word);
        if (held && (held != census->holder ||
                     *word == (uintptr_t)mt_python_links_references(census->marker->python_metatype,
                                                                    census->marker->readable, held)))
            census->pointers[held - census->marker->index->blocks]++;
    }
}

static void flood(struct mt_marker *marker, struct mt_indexed_block *block, enum mt_colour colour)
{
    marker->to = colour;
    mt_marker_block(marker, block);
    mt_marker_flood(marker);
}

int mt_python_garbage_mark(struct mt_marker *marker)
{
    struct mt_indexed_block *blocks = marker->index->blocks, *end = blocks + marker->index->count;
    struct mt_array pointers = {0};
    int rc =
        marker->python_metatype ? mt_array_reserve(&pointers, marker->index->count * sizeof(uint32_t)) : 0;
    if (!pointers.items)
        return rc;
    struct census census = {marker, blocks, pointers.items};
    for (; census.holder < end; census.holder++)
        if (census.holder->colour == MT_UNSEEN)
            mt_marker_read_block(marker, census.holder, count_pointers, &census);
    /* What a leak holds is set aside first, so that it stays a part of that leak. */
    for (struct mt_indexed_block *block = blocks; block < end; block++) {
        if (block->colour != MT_UNSEEN)
            continue;
        const uintptr_t *references =
            mt_python_links_references(marker->python_metatype, marker->readable, block);
        if (census.pointers[block - blocks] < (references ? (uint32_t)*references : 1))
            flood(marker, block, MT_LOST);
    }
    for (struct mt_indexed_block *block = blocks; block < end; block++)
        if (block->colour == MT_UNSEEN &&
            mt_python_links_references(marker->python_metatype, marker->readable, block))
            flood(marker, block, MT_REACHABLE);
    for (struct mt_indexed_block *block = blocks; block < end; block++)
        block->colour = block->colour == MT_LOST ? MT_UNSEEN : block->colour;
    mt_array_free(&pointers);
    return 0;
}
