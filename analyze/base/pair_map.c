#include "base/pair_map.h"

#include "base/huge_pages.h"

#include <glib.h>
#include <string.h>

/* Indexes come from traces, so the array may be only so much longer than its pairs need. */
enum { FREE_SLOTS = 4096, SLOTS_PER_PAIR = 16, SLOTS_PER_STEP = 64 };

void mt_pair_map_clear(struct mt_pair_map *map)
{
    g_free(map->firsts);
    mt_map_clear(&map->others);
    *map = (struct mt_pair_map){0};
}

static void lengthen(struct mt_pair_map *map, size_t length)
{
    if (length > map->capacity) {
        map->capacity = 2 * length;
        map->firsts = mt_huge_pages_for(g_renew(struct mt_pair_slot, map->firsts, map->capacity));
    }
    memset(map->firsts + map->length, 0, (length - map->length) * sizeof *map->firsts);
    map->length = length;
}

void mt_pair_map_add(struct mt_pair_map *map, uint32_t index, uint32_t key, uint32_t value)
{
    map->count++;
    if (index >= map->length && index < FREE_SLOTS + SLOTS_PER_PAIR * map->count)
        lengthen(map, (size_t)index + SLOTS_PER_STEP);
    if (index >= map->length) {
        map->hashed_below = MAX(map->hashed_below, (uint64_t)index + 1);
    } else if (!map->firsts[index].value) {
        map->firsts[index] = (struct mt_pair_slot){key, value};
        return;
    }
    *mt_map_claim(&map->others, mt_map_pair(index, key)) = value;
}
