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

/* Makes `grown` an empty table like this one. */
static bool allocate(const struct mt_table *table, struct mt_table *grown, uint32_t capacity)
{
    *grown = *table;
    grown->count = 0;
    grown->capacity = capacity;
    grown->rows = mt_arena_take(table->arena, (size_t)capacity * table->row_bytes);
    grown->slots = table->key_bytes ? mt_arena_take_zeros(table->arena, slot_bytes(grown)) : NULL;
    table->arena->failed |= capacity > MOST_CAPACITY;
    if (!table->arena->failed)
        memset(grown->rows, 0, table->row_bytes);
    return !table->arena->failed;
}

/* Returns true after the last row, when `grown` has taken the table's place. */
static bool move_rows(struct mt_table *table, struct mt_table *grown, uint32_t rows)
{
    uint32_t first = grown->count + 1;
    rows = MT_MIN(rows, table->count - grown->count);
    if (rows)
        memcpy(mt_table_row(grown, first), mt_table_row(table, first), (size_t)rows * table->row_bytes);
    grown->count += rows;
    for (uint32_t row = first; row <= grown->count && table->key_bytes; row++)
        *slot_of(grown, row) = row;
    if (grown->count < table->count)
        return false;
    mt_table_clear(table);
    *table = *grown;
    *grown = (struct mt_table){0};
    return true;
}

static bool resize(struct mt_table *table, uint32_t capacity)
{
    struct mt_table grown;
    return allocate(table, &grown, capacity) && move_rows(table, &grown, UINT32_MAX);
}

bool mt_table_make_room(struct mt_table *table, struct mt_table *grown, uint32_t spare, uint32_t rows)
{
    if (table->capacity <= 2 * spare || table->count + spare < table->capacity)
        return true;
    if (!grown->rows && !allocate(table, grown, 2 * table->capacity))
        return false;
    if (move_rows(table, grown, rows))
        return true;
    mt_arena_discard(table->rows, (size_t)grown->count * table->row_bytes);
    return false;
}

/* Newest first, so that each row is still found where it was put. */
void mt_table_empty(struct mt_table *table)
{
    for (; table->count; table->count--)
        *slot_of(table, table->count) = 0;
}

void mt_table_rewind(struct mt_table *table)
{
    uint32_t *slots = mt_arena_take_zeros(table->arena, slot_bytes(table));
    if (!slots)
        return;
    mt_arena_give(table->arena, table->slots, slot_bytes(table));
    table->slots = slots;
    table->count = 0;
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
