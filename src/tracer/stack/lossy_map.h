/* lossy_map.h: a growing map from 64-bit keys to non-zero values, shared by all threads without locks.
 * It may forget an entry, when threads race or it is full, but it never returns a wrong value: an entry
 * stores its key mixed with its value, so halves of two different entries match no key. Hence relaxed
 * accesses suffice. */
#pragma once

#include "arch/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mt_lossy_map_entry {
    _Atomic uint64_t check, value;
};

/* Page-aligned entries, with the log2 of their number in the low bits. */
typedef uintptr_t mt_lossy_map_table;

struct mt_lossy_map {
    _Atomic mt_lossy_map_table table;
    _Atomic unsigned most_bits;
    MT_CACHE_ALIGNED _Atomic size_t count;
    _Atomic mt_lossy_map_table next_table; /* the next table, while one thread fills it */
    _Atomic unsigned erasures;
};

enum { MT_LOSSY_MAP_MOST_PROBES = 16, MT_LOSSY_MAP_BITS_MASK = 63 };

/* A map that few programs need may be started at its first use, by any number of threads at once. */
int mt_lossy_map_start(struct mt_lossy_map *map, unsigned bits, unsigned most_bits);

/* Pairs with the release store that publishes a grown table. An outgrown one stays readable. */
MT_INLINE mt_lossy_map_table mt_lossy_map_current(struct mt_lossy_map *map)
{
    return atomic_load_explicit(&map->table, memory_order_acquire);
}

/* The first of the MT_LOSSY_MAP_MOST_PROBES entries that may hold a key. */
MT_INLINE struct mt_lossy_map_entry *mt_lossy_map_home(mt_lossy_map_table table, uint64_t key)
{
    return (struct mt_lossy_map_entry *)(table & ~(uintptr_t)MT_LOSSY_MAP_BITS_MASK) +
           (key * MT_GOLDEN >> (-table & MT_LOSSY_MAP_BITS_MASK));
}

MT_INLINE uint64_t mt_lossy_map_mix(uint64_t key_or_check, uint64_t value)
{
    return key_or_check ^ value * MT_GOLDEN;
}

/* For making a key out of more than 64 bits. */
uint64_t mt_lossy_map_hash(uint64_t seed, const void *data, size_t bytes);

/* 0 if absent. */
MT_INLINE uint64_t mt_lossy_map_get(mt_lossy_map_table table, uint64_t key)
{
    struct mt_lossy_map_entry *entry = mt_lossy_map_home(table, key);
    for (int probes = MT_LOSSY_MAP_MOST_PROBES; probes > 0; probes--, entry++) {
        /* Pairs with the release in put(): what the value refers to was written first. */
        uint64_t value = atomic_load_explicit(&entry->value, memory_order_acquire);
        if (MT_LIKELY(mt_lossy_map_mix(atomic_load_explicit(&entry->check, memory_order_relaxed), value) ==
                      key) ||
            !value)
            return value;
    }
    return 0;
}

void mt_lossy_map_put(struct mt_lossy_map *map, uint64_t key, uint64_t value);

/* Forgets the keys for which `key & mask` lies in [from, to). None of them may be put meanwhile.
 * `on_erased` may be NULL, and may be told of an entry twice. */
typedef void mt_lossy_map_entry_fn(uint64_t key, uint64_t value, void *context);
void mt_lossy_map_erase(struct mt_lossy_map *map, uint64_t mask, uint64_t from, uint64_t to,
                        mt_lossy_map_entry_fn *on_erased, void *context);

void mt_lossy_map_clear(struct mt_lossy_map *map);
