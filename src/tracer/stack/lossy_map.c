#include "tracer/stack/lossy_map.h"

#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"

#include <errno.h>
#include <string.h>

/* An erased entry keeps a value, so that probing goes on past it. */
#define ERASED UINT64_MAX

enum { TABLE_PENDING = 1 };

static struct mt_lossy_map_entry *entries_of(mt_lossy_map_table table)
{
    return mt_lossy_map_home(table, 0);
}

static size_t length_of(mt_lossy_map_table table)
{
    return ((size_t)1 << (table & MT_LOSSY_MAP_BITS_MASK)) + MT_LOSSY_MAP_MOST_PROBES;
}

static size_t bytes_of(mt_lossy_map_table table)
{
    return length_of(table) * sizeof(struct mt_lossy_map_entry);
}

static mt_lossy_map_table new_table(unsigned bits)
{
    size_t bytes = bytes_of(bits);
    void *entries = bytes >= MT_HUGE_PAGE_BYTES ? mt_memory_map_huge(bytes, 0) : mt_memory_map(bytes);
    return entries ? (uintptr_t)entries | bits : 0;
}

int mt_lossy_map_start(struct mt_lossy_map *map, unsigned bits, unsigned most_bits)
{
    map->most_bits = most_bits;
    mt_lossy_map_table none = 0, table = new_table(bits);
    if (table && !atomic_compare_exchange_strong(&map->table, &none, table))
        mt_memory_unmap(entries_of(table), bytes_of(table));
    return map->table ? 0 : -ENOMEM;
}

static uint64_t stir(uint64_t hash)
{
    hash = (hash ^ hash >> 32) * MT_GOLDEN;
    return (hash ^ hash >> 29) * MT_GOLDEN;
}

uint64_t mt_lossy_map_hash(uint64_t seed, const void *data, size_t bytes)
{
    uint64_t hash = stir(seed);
    for (size_t at = 0; at < bytes; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, MT_MIN(sizeof word, bytes - at));
        hash = stir(hash ^ word);
    }
    return hash;
}

static void put(mt_lossy_map_table table, uint64_t key, uint64_t value)
{
    struct mt_lossy_map_entry *home = mt_lossy_map_home(table, key), *entry = home;
    for (;; entry++) {
        if (entry == home + MT_LOSSY_MAP_MOST_PROBES) {
            entry = home + (key * MT_GOLDEN >> 24) % MT_LOSSY_MAP_MOST_PROBES;
            break;
        }
        uint64_t old = atomic_load_explicit(&entry->value, memory_order_relaxed);
        if (!old || old == ERASED ||
            mt_lossy_map_mix(atomic_load_explicit(&entry->check, memory_order_relaxed), old) == key)
            break;
    }
    atomic_store_explicit(&entry->check, mt_lossy_map_mix(key, value), memory_order_relaxed);
    atomic_store_explicit(&entry->value, value, memory_order_release);
}

static size_t copy(mt_lossy_map_table from, mt_lossy_map_table to)
{
    size_t count = 0;
    for (struct mt_lossy_map_entry *entry = entries_of(from); entry < entries_of(from) + length_of(from);
         entry++) {
        uint64_t value = entry->value, key = mt_lossy_map_mix(entry->check, value);
        if (value && value != ERASED) {
            put(to, key, value);
            count++;
        }
    }
    return count;
}

static bool is_crowded(struct mt_lossy_map *map, mt_lossy_map_table table, size_t count)
{
    return count > length_of(table) / 2 && (table & MT_LOSSY_MAP_BITS_MASK) < map->most_bits;
}

/* An erasure that starts during the copy makes it void. One that starts later sees the next_table, and erases
 * there. */
static void grow_on_private_stack(void *argument)
{
    struct mt_lossy_map *map = argument;
    mt_lossy_map_table none = 0;
    if (!atomic_compare_exchange_strong(&map->next_table, &none, TABLE_PENDING))
        return;
    unsigned erasures = map->erasures;
    mt_lossy_map_table old = map->table, grown = 0;
    unsigned bits = old & MT_LOSSY_MAP_BITS_MASK;
    if (is_crowded(map, old, map->count) && !(erasures & 0xffff)) {
        /* Both tables are resident for a moment, so the last step is a long one too. */
        bool leaps = bytes_of(old) < MT_HUGE_PAGE_BYTES || bits + 2 == map->most_bits;
        grown = new_table(MT_MIN(bits + (leaps ? 2 : 1), map->most_bits));
        if (!grown)
            map->count = 0;
    }
    if (grown) {
        size_t count = copy(old, grown);
        map->next_table = grown;
        bool stands = map->erasures == erasures;
        if (stands) {
            map->count = count;
            atomic_store_explicit(&map->table, grown, memory_order_release);
        }
        mt_memory_discard(entries_of(stands ? old : grown), bytes_of(stands ? old : grown));
    }
    map->next_table = 0;
}

void mt_lossy_map_put(struct mt_lossy_map *map, uint64_t key, uint64_t value)
{
    mt_lossy_map_table table = mt_lossy_map_current(map);
    put(table, key, value);
    /* Not a locked addition: a count that is a little low only delays growth. */
    size_t count = atomic_load_explicit(&map->count, memory_order_relaxed) + 1;
    atomic_store_explicit(&map->count, count, memory_order_relaxed);
    if (is_crowded(map, table, count) && !map->next_table)
        mt_private_stack_run(grow_on_private_stack, map);
}

static void erase_in(struct mt_lossy_map *map, mt_lossy_map_table table, uint64_t mask, uint64_t from,
                     uint64_t to, mt_lossy_map_entry_fn *on_erased, void *context)
{
    for (struct mt_lossy_map_entry *entry = entries_of(table); entry < entries_of(table) + length_of(table);
         entry++) {
        uint64_t value = entry->value, key = mt_lossy_map_mix(entry->check, value);
        if (value && value != ERASED && (key & mask) >= from && (key & mask) < to) {
            if (on_erased)
                on_erased(key, value, context);
            entry->value = ERASED;
            if (map->count)
                map->count--;
        }
    }
}

void mt_lossy_map_erase(struct mt_lossy_map *map, uint64_t mask, uint64_t from, uint64_t to,
                        mt_lossy_map_entry_fn *on_erased, void *context)
{
    /* The low half counts erasures under way, the high half those begun. */
    map->erasures += 0x10001;
    mt_lossy_map_table next_table = map->next_table;
    if (next_table > TABLE_PENDING)
        erase_in(map, next_table, mask, from, to, on_erased, context);
    erase_in(map, map->table, mask, from, to, on_erased, context);
    map->erasures--;
}

void mt_lossy_map_clear(struct mt_lossy_map *map)
{
    mt_lossy_map_table table = map->table;
    mt_memory_discard(entries_of(table), bytes_of(table));
    map->count = 0;
}
