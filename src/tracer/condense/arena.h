/* arena.h: the memory of one round of condensing, all given back at its end. A zeroed arena is empty.
 * A failure is remembered, so that callers can carry on harmlessly and the round is dropped afterwards. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MT_ARENA_CLASSES = 48 };

struct mt_arena {
    struct mt_arena_region *regions;
    char *at, *end;
    size_t slab_bytes;
    void *unused[MT_ARENA_CLASSES];
    bool failed;
};

/* Not zeroed. NULL on failure. Sizes are rounded up to 2 or 3 times a power of two. */
void *mt_arena_take(struct mt_arena *arena, size_t bytes);
void *mt_arena_take_zeros(struct mt_arena *arena, size_t bytes);

/* `bytes` is as it was when taken. `memory` may be NULL. */
void mt_arena_give(struct mt_arena *arena, void *memory, size_t bytes);

/* Takes the first `bytes` of a piece, which will not be read again, off the program's RSS. */
void mt_arena_discard(void *memory, size_t bytes);

void mt_arena_clear(struct mt_arena *arena);
