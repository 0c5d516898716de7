/* wrappers.h: finds the functions that only pass their callers' requests on to the allocator, by the sizes
 * that they asked for. The answer depends on the traces alone, so that no filter changes a stack. */
#pragma once

#include "model/runs.h"

/* An empty set of mt_frame_table_wrapper_key() strings. */
GHashTable *mt_wrappers_new(void);

void mt_wrappers_find(struct mt_runs *runs, GHashTable *wrappers);

/* For a function that the user asks about by name. */
void mt_wrappers_exempt(GHashTable *wrappers, const char *function);
