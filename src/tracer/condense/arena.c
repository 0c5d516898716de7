#include "tracer/condense/arena.h"

#include "arch/compiler.h"
#include "common/page_size.h"
#include "tracer/os/memory.h"

#include <string.h>

enum { LEAST_BYTES = 32, LARGE_BYTES = 64 << 10, LEAST_SLAB_BYTES = 1 << 20, MOST_SLAB_BYTES = 64 << 20 };

/* Heads a slab, or one large piece. */
struct mt_arena_region {
    _Alignas(64) struct mt_arena_region *next;
    struct mt_arena_region **link;
    size_t bytes;
};

static void *map_region(struct mt_arena *arena, size_t bytes)
{
    struct mt_arena_region *region = mt_memory_map(sizeof *region + bytes);
    if (!region) {
        arena->failed = true;
        return NULL;
    }
    *region = (struct mt_arena_region){arena->regions, &arena->regions, sizeof *region + bytes};
    if (region->next)
        region->next->link = &region->next;
    arena->regions = region;
    return region + 1;
}

static void unmap_region(struct mt_arena_region *region)
{
    *region->link = region->next;
    if (region->next)
        region->next->link = region->link;
    mt_memory_unmap(region, region->bytes);
}

static unsigned round_to_class(size_t *bytes)
{
    size_t last = MT_MAX(*bytes, LEAST_BYTES) - 1;
    unsigned shift = 62 - (unsigned)__builtin_clzll(last);
    *bytes = ((last >> shift) + 1) << shift;
    return 2 * shift + (last >> shift & 1);
}

void *mt_arena_take(struct mt_arena *arena, size_t bytes)
{
    if (bytes > LARGE_BYTES)
        return map_region(arena, bytes);
    void **unused = &arena->unused[round_to_class(&bytes)], *memory = *unused;
    if (memory) {
        *unused = *(void **)memory;
        return memory;
    }
    if ((size_t)(arena->end - arena->at) < bytes) {
        size_t slab_bytes = MT_MIN(LEAST_SLAB_BYTES + arena->slab_bytes / 4, MOST_SLAB_BYTES);
        char *slab = map_region(arena, slab_bytes);
        if (!slab)
            return NULL;
        arena->slab_bytes += slab_bytes;
        arena->at = slab;
        arena->end = slab + slab_bytes;
    }
    arena->at += bytes;
    return arena->at - bytes;
}

void *mt_arena_take_zeros(struct mt_arena *arena, size_t bytes)
{
    void *memory = mt_arena_take(arena, bytes);
    return memory && bytes <= LARGE_BYTES ? memset(memory, 0, bytes) : memory;
}

void mt_arena_give(struct mt_arena *arena, void *memory, size_t bytes)
{
    if (memory && bytes > LARGE_BYTES) {
        unmap_region((struct mt_arena_region *)memory - 1);
    } else if (memory) {
        void **unused = &arena->unused[round_to_class(&bytes)];
        *(void **)memory = *unused;
        *unused = memory;
    }
}

void mt_arena_discard(void *memory, size_t bytes)
{
    uintptr_t from = mt_page_round_up((uintptr_t)memory), to = mt_page_round_down((uintptr_t)memory + bytes);
    if (from < to)
        mt_memory_discard((void *)from, to - from);
}

void mt_arena_clear(struct mt_arena *arena)
{
    while (arena->regions)
        unmap_region(arena->regions);
    *arena = (struct mt_arena){0};
}
