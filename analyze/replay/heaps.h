/* heaps.h: a profile's heaps. Each process numbers its pools itself, so heaps are matched by name. */
#pragma once

#include "profile/query.h"
#include "trace/trace.h"

struct mt_heaps {
    GArray *list; /* struct mt_heap; malloc is first */
    GHashTable *indexes;
    GStringChunk *strings;
    GHashTable *plain_pools; /* those that keep a name which is otherwise reserved */
    unsigned interpreters;   /* a bit for python and for ruby, if the run has that heap */

    /* Python's arenas are mappings, but `all` must leave them out. So they and the other mappings are two
     * heaps, unless `mmap` is what the user has asked for. */
    bool joins_arenas;
};

void mt_heaps_init(struct mt_heaps *heaps);
void mt_heaps_clear(struct mt_heaps *heaps);

/* The name of a recorded heap number; `pool` is that number's text, if it has one. */
const char *mt_heaps_name(struct mt_heaps *heaps, uint64_t number, const char *pool);

const char *mt_heaps_union_name(const struct mt_heaps *heaps, uint64_t number);

/* MT_FIRST_NAME for a pool. */
unsigned mt_heaps_number(const char *name);

/* The heap that came after release 1.0 and is spelled like this pool; or 0. */
unsigned mt_heaps_later_namesake(const char *pool);

/* Lets a pool keep its name, where it would be "pool:NAME". Call before any name is asked for. */
void mt_heaps_keep_pool_name(struct mt_heaps *heaps, const char *pool);

/* Whether a process's frames show the interpreter whose heap this is. */
bool mt_heaps_may_have(const struct mt_image *image, unsigned number);

/* Those of the heaps python and ruby that a process's definitions show, as in `interpreters`. */
unsigned mt_heaps_of_interpreters(const struct mt_image *image);

/* The name that a user means by `typed`. */
const char *mt_heaps_typed_name(struct mt_heaps *heaps, const char *typed);

/* Finds or adds a heap. Names from the functions above are equal exactly if they are the same pointer. */
uint32_t mt_heaps_index(struct mt_heaps *heaps, const char *name);

/* Fails, naming the heaps that there are, if this is not one of them. */
int mt_heaps_find(const struct mt_heaps *heaps, const char *name, uint32_t *index, struct mt_error *err);

static inline struct mt_heap *mt_heaps_at(const struct mt_heaps *heaps, uint32_t index)
{
    return &g_array_index(heaps->list, struct mt_heap, index);
}
