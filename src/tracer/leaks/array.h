/* array.h: a growing array in the tracer's own memory. All zero is an empty one. */
#pragma once

#include "arch/compiler.h"

#include <stdbool.h>
#include <stddef.h>

struct mt_array {
    void *items;
    size_t count, capacity_bytes;
};

/* Makes room for `bytes` in all. Room that was never written is zero. Returns 0 or -ENOMEM. */
int mt_array_reserve(struct mt_array *array, size_t bytes);
void mt_array_free(struct mt_array *array);

/* The place of a new last item, or NULL. */
MT_INLINE void *mt_array_push(struct mt_array *array, size_t item_bytes)
{
    size_t used = array->count * item_bytes;
    if (MT_UNLIKELY(used + item_bytes > array->capacity_bytes) &&
        mt_array_reserve(array, 2 * used + item_bytes) < 0)
        return NULL;
    array->count++;
    return (char *)array->items + used;
}
