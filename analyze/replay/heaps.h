/* heaps.h: a profile's heaps. Each process numbers its pools itself, so heaps are matched by name. */
#pragma once

#include "profile/query.h"

struct mt_heaps {
    GArray *list; /* struct mt_heap; malloc is first */
    GHashTable *indexes;
    GStringChunk *strings;
};

void mt_heaps_init(struct mt_heaps *heaps);
void mt_heaps_clear(struct mt_heaps *heaps);

/* The name of a recorded heap number; `pool` is that number's text, if it has one. */
const char *mt_heaps_name(struct mt_heaps *heaps, uint64_t number, const char *pool);

/* The name that a user means by `typed`. */
const char *mt_heaps_typed_name(struct mt_heaps *heaps, const char *typed);

/* Finds or adds a heap. Names from the two functions above are equal exactly if they are the same pointer. */
uint32_t mt_heaps_index(struct mt_heaps *heaps, const char *name);

/* Fails, naming the heaps that there are, if this is not one of them. */
int mt_heaps_find(const struct mt_heaps *heaps, const char *name, uint32_t *index, struct mt_error *err);

static inline struct mt_heap *mt_heaps_at(const struct mt_heaps *heaps, uint32_t index)
{
    return &g_array_index(heaps->list, struct mt_heap, index);
}
