/* code_loads.h: from the pieces of code that a runtime loaded, to the names that a process's sites had.
 * A load replaces earlier ones at its addresses. Where it is unknown which was there, an address has a name
 * only if they all agree. */
#pragma once

#include "trace/generated_code.h"

struct mt_code_load {
    uint64_t start, bytes;
    uint64_t after_ns, by_ns; /* it was not there at the first time, and it was at the second */
    const char *name;         /* NULL if it is unknown */
};

#define MT_TIME_UNKNOWN UINT64_MAX /* as `by_ns` */

enum { MT_MOST_CODE_NAME_BYTES = 4096 };

struct mt_code_loads;

struct mt_code_loads *mt_code_loads_new(const struct mt_definition_table *definitions, GStringChunk *strings);

/* In the order in which they happened. The name is copied. */
void mt_code_loads_add(struct mt_code_loads *loads, struct mt_code_load load);

/* Frees `loads`, and returns a table for mt_generated_code_set_names(). */
GHashTable *mt_code_loads_finish(struct mt_code_loads *loads);
