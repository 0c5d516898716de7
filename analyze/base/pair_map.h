/* pair_map.h: a map from an index and a key to a value other than 0. A zeroed map is empty.
 * It suits indexes that are dense and mostly have one key: the first key of each lies in an array, so
 * neighbours share cache lines where a hash would scatter them. All other pairs are hashed. */
#pragma once

#include "base/map.h"

struct mt_pair_slot {
    uint32_t key, value; /* empty if the value is 0 */
};

struct mt_pair_map {
    struct mt_pair_slot *firsts;
    size_t length, capacity; /* of `firsts` */
    size_t count;
    struct mt_map others;
    uint64_t hashed_below; /* an index from here on has a pair in `others` only if it has one in `firsts` */
};

void mt_pair_map_clear(struct mt_pair_map *map);

/* The pair must be absent. */
void mt_pair_map_add(struct mt_pair_map *map, uint32_t index, uint32_t key, uint32_t value);

/* 0 if the pair is absent. */
static inline uint32_t mt_pair_map_get(const struct mt_pair_map *map, uint32_t index, uint32_t key)
{
    struct mt_pair_slot first = index < map->length ? map->firsts[index] : (struct mt_pair_slot){0};
    if (first.value && first.key == key)
        return first.value;
    if (!first.value && index >= map->hashed_below)
        return 0;
    return (uint32_t)mt_map_get(&map->others, mt_map_pair(index, key));
}

static inline uint64_t mt_pair_map_memory_bytes(const struct mt_pair_map *map)
{
    return map->length * sizeof(struct mt_pair_slot) + map->others.capacity * sizeof(struct mt_map_slot);
}
