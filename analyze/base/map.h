/* map.h: a hash map from 64-bit keys to values other than 0, for the loops where GHashTable is too slow.
 * A zeroed map is empty. Keys come from traces, so the hash is salted and the order of slots varies. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MT_MAP_SMALL_CAPACITY = 1 << 14 };

struct mt_map_slot {
    uint64_t key, value; /* empty if the value is 0 */
};

struct mt_map {
    struct mt_map_slot *slots;
    size_t capacity, count; /* capacity is 0 or a power of two */
    uint64_t salt;
    bool low_load; /* while it is small, trade memory for lookups that hit at the first probe */
};

void mt_map_grow(struct mt_map *map);
void mt_map_remove(struct mt_map *map, uint64_t key);
void mt_map_clear(struct mt_map *map);

static inline size_t mt_map_home(const struct mt_map *map, uint64_t key)
{
    uint64_t mixed = (key ^ map->salt) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)((mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 32) & (map->capacity - 1);
}

/* The key's slot, or the empty one where it belongs. The map must have slots. */
static inline struct mt_map_slot *mt_map_probe(const struct mt_map *map, uint64_t key)
{
    size_t at = mt_map_home(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

/* 0 if the key is absent. */
static inline uint64_t mt_map_get(const struct mt_map *map, uint64_t key)
{
    return map->capacity ? mt_map_probe(map, key)->value : 0;
}

/* Where the key's value is. If that is 0 the key is new, and the caller must set it before any other call. */
static inline uint64_t *mt_map_claim(struct mt_map *map, uint64_t key)
{
    size_t slots_per_key = map->low_load && map->capacity < MT_MAP_SMALL_CAPACITY ? 16 : 2;
    if (slots_per_key * map->count >= map->capacity)
        mt_map_grow(map);
    struct mt_map_slot *slot = mt_map_probe(map, key);
    if (!slot->value) {
        slot->key = key;
        map->count++;
    }
    return &slot->value;
}

static inline uint64_t mt_map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* For values that are pointers. */
static inline void *mt_map_pointer(uint64_t value)
{
    return (void *)(uintptr_t)value; // NOLINT(performance-no-int-to-ptr)
}
