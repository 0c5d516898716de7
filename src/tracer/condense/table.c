#include "tracer/condense/table.h"

enum { FIRST_CAPACITY = 16, MOST_CAPACITY = 1 << 30 };

static size_t slot_bytes(const struct mt_table *table)
{
    return table->key_bytes ? 2 * sizeof *table->slots * table->capacity : 0;
}

static uint32_t *slot_of(const struct mt_table *table, uint32_t row)
{
    return mt_table_slot(table, mt_table_row(table, row), table->key_bytes);
}

static bool resize(struct mt_table *table, uint32_t capacity)
{
    struct mt_table grown = *table;
    grown.capacity = capacity;
    grown.rows = mt_arena_take(table->arena, (size_t)capacity * table->row_bytes);
    grown.slots = table->key_bytes ? mt_arena_take_zeros(table->arena, slot_bytes(&grown)) : NULL;
    table->arena->failed |= capacity > MOST_CAPACITY;
    if (table->arena->failed)
        return false;
    if (table->rows)
        memcpy(grown.rows, table->rows, ((size_t)table->count + 1) * table->row_bytes);
    else
        memset(grown.rows, 0, table->row_bytes);
    mt_table_clear(table);
    *table = grown;
    for (uint32_t row = 1; row <= table->count && table->key_bytes; row++)
        *slot_of(table, row) = row;
    return true;
}

void mt_table_init(struct mt_table *table, struct mt_arena *arena, size_t row_bytes, size_t key_bytes)
{
    *table =
        (struct mt_table){.arena = arena, .row_bytes = (uint32_t)row_bytes, .key_bytes = (uint32_t)key_bytes};
    resize(table, FIRST_CAPACITY);
}

void mt_table_clear(struct mt_table *table)
{
    mt_arena_give(table->arena, table->rows, (size_t)table->capacity * table->row_bytes);
    mt_arena_give(table->arena, table->slots, slot_bytes(table));
    *table = (struct mt_table){0};
}

uint32_t mt_table_add(struct mt_table *table, const void *key)
{
    if (table->count + 1 == table->capacity && (table->arena->failed || !resize(table, 2 * table->capacity)))
        return 0;
    uint32_t row = ++table->count;
    memset(mt_table_row(table, row), 0, table->row_bytes);
    if (key) {
        memcpy(mt_table_row(table, row), key, table->key_bytes);
        *slot_of(table, row) = row;
    }
    return row;
}

void mt_table_remove(struct mt_table *table, uint32_t row)
{
    uint32_t mask = 2 * table->capacity - 1, hole = (uint32_t)(slot_of(table, row) - table->slots);
    for (uint32_t at = (hole + 1) & mask; table->slots[at]; at = (at + 1) & mask) {
        uint32_t home = mt_table_home(table, mt_table_row(table, table->slots[at]), table->key_bytes);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole] = 0;
    if (row != table->count) {
        *slot_of(table, table->count) = row;
        memcpy(mt_table_row(table, row), mt_table_row(table, table->count), table->row_bytes);
    }
    table->count--;
}
