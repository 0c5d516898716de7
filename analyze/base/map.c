#include "base/map.h"

#include "base/huge_pages.h"

#include <glib.h>
#include <string.h>

enum { FIRST_CAPACITY = 8 };

void mt_map_grow(struct mt_map *map)
{
    struct mt_map old = *map;
    if (!old.capacity)
        map->salt = mt_map_pair(g_random_int(), g_random_int());
    map->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    /* Not calloc: probing reads a fresh page before it writes to it, which would fault twice. */
    map->slots = mt_huge_pages_for(g_new(struct mt_map_slot, map->capacity));
    memset(map->slots, 0, map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *mt_map_probe(map, old.slots[i].key) = old.slots[i];
    g_free(old.slots);
}

void mt_map_remove(struct mt_map *map, uint64_t key)
{
    if (!mt_map_get(map, key))
        return;
    /* Later members of the cluster move back, so that no tombstone is needed. */
    size_t mask = map->capacity - 1, hole = (size_t)(mt_map_probe(map, key) - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - mt_map_home(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

void mt_map_clear(struct mt_map *map)
{
    g_free(map->slots);
    *map = (struct mt_map){0};
}
