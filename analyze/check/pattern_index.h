/* pattern_index.h: finds the few of many wildcard patterns that may match a name, without trying each. */
#pragma once

#include <glib.h>

struct mt_pattern_index;

/* `patterns` are strings, in which the bytes of `specials` do not stand for themselves. */
struct mt_pattern_index *mt_pattern_index_new(const GPtrArray *patterns, const char *specials);
void mt_pattern_index_free(struct mt_pattern_index *index);

/* The places (guint) in `patterns` of all that match `name`, and of some others, each once. The array is
 * valid until the next call. */
const GArray *mt_pattern_index_candidates(struct mt_pattern_index *index, const char *name);
