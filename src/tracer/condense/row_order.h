/* row_order.h: sorts the rows of a table by a 32-bit key, in linear time. Equal keys keep their order. */
#pragma once

#include "tracer/condense/arena.h"

#include <stdint.h>

/* A zeroed order is empty. */
struct mt_row_order {
    struct mt_ordered_row {
        uint32_t key, row;
    } * rows, *spare;
    uint32_t count, capacity;
};

/* Makes room for `count` rows, which the caller then fills in. After a failure, `count` is 0. */
void mt_row_order_resize(struct mt_row_order *order, struct mt_arena *arena, uint32_t count);

void mt_row_order_sort(struct mt_row_order *order);
