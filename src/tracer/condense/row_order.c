#include "tracer/condense/row_order.h"

enum { FEW_ROWS = 32, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

void mt_row_order_resize(struct mt_row_order *order, struct mt_arena *arena, uint32_t count)
{
    if (count > order->capacity) {
        mt_arena_give(arena, order->rows, order->capacity * sizeof *order->rows);
        mt_arena_give(arena, order->spare, order->capacity * sizeof *order->rows);
        order->capacity = 2 * count;
        order->rows = mt_arena_take(arena, order->capacity * sizeof *order->rows);
        order->spare = mt_arena_take(arena, order->capacity * sizeof *order->rows);
    }
    order->count = arena->failed ? 0 : count;
}

static void sort_by_insertion(struct mt_row_order *order)
{
    for (uint32_t i = 1; i < order->count; i++) {
        struct mt_ordered_row moved = order->rows[i], *place = &order->rows[i];
        for (; place > order->rows && place[-1].key > moved.key; place--)
            *place = place[-1];
        *place = moved;
    }
}

static void sort_by_digit(struct mt_row_order *order, unsigned shift)
{
    struct mt_ordered_row *from = order->rows, *to = order->spare;
    uint32_t starts[DIGITS + 1] = {0};
    for (uint32_t i = 0; i < order->count; i++)
        starts[(from[i].key >> shift) % DIGITS + 1]++;
    for (unsigned digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (uint32_t i = 0; i < order->count; i++)
        to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
    order->rows = to;
    order->spare = from;
}

void mt_row_order_sort(struct mt_row_order *order)
{
    if (order->count <= FEW_ROWS) {
        sort_by_insertion(order);
        return;
    }
    uint32_t differing = 0;
    for (uint32_t i = 1; i < order->count; i++)
        differing |= order->rows[i].key ^ order->rows[0].key;
    for (unsigned shift = 0; shift < 32; shift += DIGIT_BITS)
        if ((differing >> shift) % DIGITS)
            sort_by_digit(order, shift);
}
