/* links.h: which blocks each block points to.
 * Following pointers through a shuffled heap is a chain of three cache misses a block. So the heap is read
 * once, in order, with many lookups under way at a time, and a flood then misses only on the index. */
#pragma once

#include "tracer/leaks/block_index.h"
#include "tracer/leaks/python_links.h"
#include "tracer/leaks/readable.h"

/* What is needed to read blocks, and to tell which block a word holds. */
struct mt_heap_view {
    struct mt_block_index *index;
    const struct mt_readable *readable;
    uintptr_t python_metatype; /* from mt_python_links_begin() */
};

void mt_heap_view_start(struct mt_heap_view *view, struct mt_block_index *index,
                        const struct mt_readable *readable);

/* NULL if the value holds none. */
MT_INLINE struct mt_indexed_block *mt_heap_view_held_by(const struct mt_heap_view *view, uintptr_t value)
{
    struct mt_indexed_block *block = mt_block_index_find(view->index, value);
    return block && MT_UNLIKELY(view->python_metatype) &&
                   mt_python_links_include(view->python_metatype, view->readable, value, block)
               ? NULL
               : block;
}

/* A word of one block that holds another, or the same. */
struct mt_link {
    struct mt_indexed_block *holder, *held;
    const uintptr_t *word;
    uintptr_t value;
};

typedef void mt_links_visitor(const struct mt_link *links, size_t count, void *context);

/* Visits all links, a few at a time, by rising address of their word. */
void mt_links_visit(const struct mt_heap_view *view, mt_links_visitor *visit, void *context);

/* A block has up to two links in itself. With this `link_count` it has their place in `more` and their count.
 */
enum { MT_LINKS_ELSEWHERE = 3 };

/* Gives each block the numbers of the others that it holds. `more` is of uint32_t. Returns 0 or -ENOMEM. */
int mt_links_store(const struct mt_heap_view *view, struct mt_array *more);

MT_INLINE const uint32_t *mt_links_of(const struct mt_indexed_block *block, const struct mt_array *more,
                                      uint32_t *count)
{
    bool is_elsewhere = block->link_count == MT_LINKS_ELSEWHERE;
    *count = is_elsewhere ? block->links[1] : block->link_count;
    return is_elsewhere ? (const uint32_t *)more->items + block->links[0] : block->links;
}

/* The aligned words of a range run from this... */
MT_INLINE const uintptr_t *mt_first_word(struct mt_range range)
{
    return (const uintptr_t *)((range.start + sizeof(uintptr_t) - 1) & -sizeof(uintptr_t));
}

/* ...to just before this. */
MT_INLINE const uintptr_t *mt_end_of_words(struct mt_range range)
{
    return (const uintptr_t *)(range.end & -sizeof(uintptr_t));
}
