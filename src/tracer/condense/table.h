/* table.h: numbered rows, found by the key that each begins with, or just a list of them if it has none.
 * Rows count from 1. Row 0 is scratch: it is what callers get once the arena has failed. Adding a row may
 * move them all. */
#pragma once

#include "arch/compiler.h"
#include "tracer/condense/arena.h"

#include <stdint.h>
#include <string.h>

struct mt_table {
    struct mt_arena *arena;
    char *rows;
    uint32_t *slots; /* twice the capacity: row numbers, or 0 */
    uint32_t count, capacity;
    uint32_t row_bytes, key_bytes; /* a key is whole 64-bit words */
};

/* Unusable if the arena has failed by the time it returns. */
void mt_table_init(struct mt_table *table, struct mt_arena *arena, size_t row_bytes, size_t key_bytes);
void mt_table_clear(struct mt_table *table);

/* Adds a row that is zero but for its key, which then leads to this row and no earlier one. */
uint32_t mt_table_add(struct mt_table *table, const void *key);

/* Takes time by its rows, not by its capacity. None may have been removed. */
void mt_table_empty(struct mt_table *table);

/* Empties the table, but leaves each old row readable until a row with its number is added. */
void mt_table_rewind(struct mt_table *table);

/* Adding a row to a full table moves all rows at once, which for a large table is a long pause. This grows it
 * beforehand, by so many `rows` in each call, and returns true once `spare` more will fit. Until then the
 * table must not be used. `grown` is zero at first, and again at the end. */
bool mt_table_make_room(struct mt_table *table, struct mt_table *grown, uint32_t spare, uint32_t rows);

/* The last row takes this one's number. */
void mt_table_remove(struct mt_table *table, uint32_t row);

MT_INLINE void *mt_table_row(const struct mt_table *table, uint32_t row)
{
    return table->rows + (size_t)row * table->row_bytes;
}

MT_INLINE uint32_t mt_table_home(const struct mt_table *table, const void *key, size_t key_bytes)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < key_bytes; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)key + at, sizeof word);
        hash = (hash ^ word) * MT_GOLDEN;
        hash ^= hash >> 32;
    }
    return (uint32_t)(hash * MT_GOLDEN >> 32) & (2 * table->capacity - 1);
}

/* The key's slot, or the empty one where it belongs. `key_bytes` repeats the table's, as a constant. */
MT_INLINE uint32_t *mt_table_slot(const struct mt_table *table, const void *key, size_t key_bytes)
{
    uint32_t at = mt_table_home(table, key, key_bytes);
    while (table->slots[at] && memcmp(mt_table_row(table, table->slots[at]), key, key_bytes) != 0)
        at = (at + 1) & (2 * table->capacity - 1);
    return &table->slots[at];
}

MT_INLINE uint32_t mt_table_claim(struct mt_table *table, const void *key, size_t key_bytes)
{
    uint32_t row = *mt_table_slot(table, key, key_bytes);
    return MT_LIKELY(row) ? row : mt_table_add(table, key);
}

/* The key's row, or 0; and its row, added if need be. */
#define MT_TABLE_FIND(table, key) (*mt_table_slot(table, key, sizeof *(key)))
#define MT_TABLE_CLAIM(table, key) mt_table_claim(table, key, sizeof *(key))

static inline void *mt_table_append(struct mt_table *list)
{
    uint32_t row = mt_table_add(list, NULL);
    return mt_table_row(list, row);
}
