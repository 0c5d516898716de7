/* hashed.h: the live table's part for samples, large blocks and pools' blocks: a lock-free hash table.
 * It grows by adding a tier for what overflows the tiers before, so no entry ever moves. Apart from
 * thinning, only a block's owner removes its entry. */
#pragma once

#include "tracer/live/live_block.h"

#include <stddef.h>

/* `key` is not 0. Returns false if there is no memory. See mt_live_put() for `displaced_id`. */
bool mt_hashed_put(uintptr_t key, const struct mt_live_block *block, uint64_t *displaced_id);

struct mt_live_block mt_hashed_take(uintptr_t key);

bool mt_hashed_visit(mt_live_visitor *visit, void *context);

/* Gives a visited block a new level or, with a level of 0, removes it. Returns false if it was freed
 * meanwhile. */
bool mt_hashed_revise(uintptr_t key, const struct mt_live_block *block, uint8_t level);

/* Kept only while the filter is in use. */
size_t mt_hashed_count(void);
