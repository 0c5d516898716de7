#include "tracer/leaks/marker.h"

#include "common/page_size.h"
#include "tracer/libc/libc.h"

int mt_marker_start(struct mt_marker *marker, struct mt_block_index *index,
                    const struct mt_readable *readable)
{
    *marker = (struct mt_marker){.index = index,
                                 .readable = readable,
                                 .from = MT_UNSEEN,
                                 .to = MT_REACHABLE,
                                 .python_metatype = mt_python_links_begin()};
    const struct mt_region *region = NULL;
    for (struct mt_indexed_block *block = index->blocks; block < index->blocks + index->count; block++) {
        if (!region || block->start >= region->end)
            region = mt_readable_region(readable, block->start);
        block->needs_care =
            !region || block->start + block->bytes > region->end || block->bytes >= mt_page_bytes();
    }
    /* A flood takes each block at most once. */
    return mt_array_reserve(&marker->pending, index->count * sizeof(uint32_t));
}

void mt_marker_free(struct mt_marker *marker)
{
    mt_array_free(&marker->pending);
}

void mt_marker_block(struct mt_marker *marker, struct mt_indexed_block *block)
{
    if (block->colour != marker->from)
        return;
    block->colour = marker->to;
    ((uint32_t *)marker->pending.items)[marker->pending.count++] = (uint32_t)(block - marker->index->blocks);
}

static void mark_words(struct mt_range range, void *context)
{
    struct mt_marker *marker = context;
    for (const uintptr_t *word = mt_marker_first_word(range); word < mt_marker_end_of_words(range); word++) {
        struct mt_indexed_block *block = mt_marker_block_held_by(marker, word);
        if (block && !(marker->reading_libc && mt_libc_is_next_chunk(block->start, block->bytes, *word)))
            mt_marker_block(marker, block);
    }
}

void mt_marker_range(struct mt_marker *marker, struct mt_range range)
{
    if (range.start < range.end)
        mt_readable_visit(marker->readable, range, mark_words, marker);
}

void mt_marker_flood(struct mt_marker *marker)
{
    const uint32_t *pending = marker->pending.items;
    while (marker->pending.count)
        mt_marker_read_block(marker, &marker->index->blocks[pending[--marker->pending.count]], mark_words,
                             marker);
}
