#include "tracer/leaks/mark.h"

enum { LONG_BLOCK_BYTES = 64 << 10, CHUNK_ALIGNMENT = 16 };

int mt_mark_start(struct mt_marker *marker, struct mt_index *index, const struct mt_readable *readable)
{
    *marker = (struct mt_marker){.index = index, .readable = readable, .from = MT_UNSEEN, .to = MT_REACHABLE};
    const struct mt_region *region = NULL;
    for (struct mt_indexed *block = index->blocks; block < index->blocks + index->count; block++) {
        if (!region || block->start >= region->end)
            region = mt_readable_region(readable, block->start);
        block->needs_care =
            !region || block->start + block->bytes > region->end || block->bytes >= LONG_BLOCK_BYTES;
    }
    /* A flood takes each block at most once. */
    return mt_array_reserve(&marker->pending, index->count * sizeof(uint32_t));
}

void mt_mark_free(struct mt_marker *marker)
{
    mt_array_free(&marker->pending);
}

void mt_mark_block(struct mt_marker *marker, struct mt_indexed *block)
{
    if (block->colour != marker->from)
        return;
    block->colour = marker->to;
    ((uint32_t *)marker->pending.items)[marker->pending.count++] = (uint32_t)(block - marker->index->blocks);
}

/* glibc lends a block the first word of the next chunk's header, which is where its arena points. */
static bool is_next_chunk(const struct mt_indexed *block, uintptr_t address)
{
    return address != block->start && address % CHUNK_ALIGNMENT == 0 &&
           address + sizeof address >= block->start + block->bytes;
}

static void mark_words(struct mt_range range, void *context)
{
    struct mt_marker *marker = context;
    const struct mt_index *index = marker->index;
    for (const uintptr_t *word = mt_mark_first_word(range); word < mt_mark_end_of_words(range); word++) {
        uintptr_t address = *word;
        struct mt_indexed *block = mt_index_find(index, address);
        if (block && !(marker->reading_libc && is_next_chunk(block, address)))
            mt_mark_block(marker, block);
    }
}

void mt_mark_range(struct mt_marker *marker, struct mt_range range)
{
    if (range.start < range.end)
        mt_readable_visit(marker->readable, range, mark_words, marker);
}

void mt_mark_flood(struct mt_marker *marker)
{
    const uint32_t *pending = marker->pending.items;
    while (marker->pending.count)
        mt_mark_read_block(marker, &marker->index->blocks[pending[--marker->pending.count]], mark_words,
                           marker);
}
