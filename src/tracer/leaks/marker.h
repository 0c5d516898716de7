/* marker.h: follows pointers from block to block. A flood recolours all that it can reach through blocks of
 * one colour, and leaves the others alone. */
#pragma once

#include "tracer/leaks/block_index.h"
#include "tracer/leaks/python_links.h"
#include "tracer/leaks/readable.h"

enum mt_colour { MT_UNSEEN, MT_REACHABLE, MT_LOST, MT_LOST_GROUPED, MT_LOST_DIRECT, MT_LOST_INDIRECT };

struct mt_marker {
    struct mt_block_index *index;
    const struct mt_readable *readable;
    enum mt_colour from, to;
    bool reading_libc;         /* whose allocator points at chunks, not at blocks */
    uintptr_t python_metatype; /* from mt_python_links_begin() */
    struct mt_array pending;   /* of uint32_t: blocks that are recoloured and not yet read */
};

/* Starts with a flood from unseen to reachable. Returns 0 or -ENOMEM. */
int mt_marker_start(struct mt_marker *marker, struct mt_block_index *index,
                    const struct mt_readable *readable);
void mt_marker_free(struct mt_marker *marker);

/* These name where a flood starts. Unreadable parts of a range are passed over. */
void mt_marker_range(struct mt_marker *marker, struct mt_range range);
void mt_marker_block(struct mt_marker *marker, struct mt_indexed_block *block);
void mt_marker_flood(struct mt_marker *marker);

/* NULL if the word holds none. */
MT_INLINE struct mt_indexed_block *mt_marker_block_held_by(const struct mt_marker *marker,
                                                           const uintptr_t *word)
{
    struct mt_indexed_block *block = mt_block_index_find(marker->index, *word);
    return block && MT_UNLIKELY(marker->python_metatype) &&
                   mt_python_links_include(marker->python_metatype, marker->readable, *word, block)
               ? NULL
               : block;
}

/* Visits the parts of a block that can hold pointers. */
MT_INLINE void mt_marker_read_block(const struct mt_marker *marker, const struct mt_indexed_block *block,
                                    mt_range_visitor *visit, void *context)
{
    struct mt_range range = {block->start, block->start + block->bytes};
    if (MT_UNLIKELY(block->needs_care))
        mt_readable_visit(marker->readable, range, visit, context);
    else
        visit(range, context);
}

/* The aligned words of a range run from this... */
MT_INLINE const uintptr_t *mt_marker_first_word(struct mt_range range)
{
    return (const uintptr_t *)((range.start + sizeof(uintptr_t) - 1) & -sizeof(uintptr_t));
}

/* ...to just before this. */
MT_INLINE const uintptr_t *mt_marker_end_of_words(struct mt_range range)
{
    return (const uintptr_t *)(range.end & -sizeof(uintptr_t));
}
