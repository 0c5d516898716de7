#include "tracer/cache.h"

#include "tracer/aside.h"
#include "tracer/memory.h"

#include <errno.h>

/* An erased entry keeps a value, so that probing goes on past it. */
#define ERASED UINT64_MAX

enum { DRAFT_PENDING = 1 };

static struct mt_cache_entry *entries_of(mt_cache_table table)
{
    return mt_cache_home(table, 0);
}

static size_t length_of(mt_cache_table table)
{
    return ((size_t)1 << (table & MT_CACHE_BITS_MASK)) + MT_CACHE_MOST_PROBES;
}

static size_t bytes_of(mt_cache_table table)
{
    return length_of(table) * sizeof(struct mt_cache_entry);
}

static mt_cache_table new_table(unsigned bits)
{
    size_t bytes = bytes_of(bits);
    void *entries = bytes >= MT_HUGE_PAGE_BYTES ? mt_memory_map_huge(bytes, 0) : mt_memory_map(bytes);
    return entries ? (uintptr_t)entries | bits : 0;
}

int mt_cache_start(struct mt_cache *cache, unsigned bits, unsigned most_bits)
{
    cache->most_bits = most_bits;
    cache->table = new_table(bits);
    return cache->table ? 0 : -ENOMEM;
}

static void put(mt_cache_table table, uint64_t key, uint64_t value)
{
    struct mt_cache_entry *home = mt_cache_home(table, key), *entry = home;
    for (;; entry++) {
        if (entry == home + MT_CACHE_MOST_PROBES) {
            entry = home + (key * MT_GOLDEN >> 24) % MT_CACHE_MOST_PROBES;
            break;
        }
        uint64_t old = atomic_load_explicit(&entry->value, memory_order_relaxed);
        if (!old || old == ERASED ||
            mt_cache_mix(atomic_load_explicit(&entry->check, memory_order_relaxed), old) == key)
            break;
    }
    atomic_store_explicit(&entry->check, mt_cache_mix(key, value), memory_order_relaxed);
    atomic_store_explicit(&entry->value, value, memory_order_release);
}

static size_t copy(mt_cache_table from, mt_cache_table to)
{
    size_t count = 0;
    for (struct mt_cache_entry *entry = entries_of(from); entry < entries_of(from) + length_of(from);
         entry++) {
        uint64_t value = entry->value, key = mt_cache_mix(entry->check, value);
        if (value && value != ERASED) {
            put(to, key, value);
            count++;
        }
    }
    return count;
}

static bool is_crowded(struct mt_cache *cache, mt_cache_table table, size_t count)
{
    return count > length_of(table) / 2 && (table & MT_CACHE_BITS_MASK) < cache->most_bits;
}

/* An erasure that starts during the copy makes it void. One that starts later sees the draft, and erases
 * there. */
static void grow_aside(void *argument)
{
    struct mt_cache *cache = argument;
    mt_cache_table none = 0;
    if (!atomic_compare_exchange_strong(&cache->draft, &none, DRAFT_PENDING))
        return;
    unsigned erasures = cache->erasures;
    mt_cache_table old = cache->table, grown = 0;
    unsigned bits = old & MT_CACHE_BITS_MASK;
    if (is_crowded(cache, old, cache->count) && !(erasures & 0xffff)) {
        grown = new_table(MT_MIN(bits + (bytes_of(old) < MT_HUGE_PAGE_BYTES ? 2 : 1), cache->most_bits));
        if (!grown)
            cache->count = 0;
    }
    if (grown) {
        size_t count = copy(old, grown);
        cache->draft = grown;
        bool stands = cache->erasures == erasures;
        if (stands) {
            cache->count = count;
            atomic_store_explicit(&cache->table, grown, memory_order_release);
        }
        mt_memory_discard(entries_of(stands ? old : grown), bytes_of(stands ? old : grown));
    }
    cache->draft = 0;
}

void mt_cache_put(struct mt_cache *cache, uint64_t key, uint64_t value)
{
    mt_cache_table table = mt_cache_current(cache);
    put(table, key, value);
    /* Not a locked addition: a count that is a little low only delays growth. */
    size_t count = atomic_load_explicit(&cache->count, memory_order_relaxed) + 1;
    atomic_store_explicit(&cache->count, count, memory_order_relaxed);
    if (is_crowded(cache, table, count) && !cache->draft)
        mt_aside_run(grow_aside, cache);
}

static void erase_in(struct mt_cache *cache, mt_cache_table table, uint64_t mask, uint64_t from, uint64_t to)
{
    for (struct mt_cache_entry *entry = entries_of(table); entry < entries_of(table) + length_of(table);
         entry++) {
        uint64_t value = entry->value, key = mt_cache_mix(entry->check, value) & mask;
        if (value && value != ERASED && key >= from && key < to) {
            entry->value = ERASED;
            if (cache->count)
                cache->count--;
        }
    }
}

void mt_cache_erase(struct mt_cache *cache, uint64_t mask, uint64_t from, uint64_t to)
{
    /* The low half counts erasures under way, the high half those begun. */
    cache->erasures += 0x10001;
    mt_cache_table draft = cache->draft;
    if (draft > DRAFT_PENDING)
        erase_in(cache, draft, mask, from, to);
    erase_in(cache, cache->table, mask, from, to);
    cache->erasures--;
}

void mt_cache_clear(struct mt_cache *cache)
{
    mt_cache_table table = cache->table;
    mt_memory_discard(entries_of(table), bytes_of(table));
    cache->count = 0;
}
