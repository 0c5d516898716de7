/* sparse.h: the live table's part for samples, large blocks and pools' blocks: a lock-free hash table.
 * It grows by adding a level for what overflows the levels before, so no entry ever moves. Apart from
 * thinning, only a block's owner removes its entry. */
#pragma once

#include "tracer/block.h"

#include <stddef.h>

/* `key` is not 0. Returns false if there is no memory. See mt_live_put() for `displaced_id`. */
bool mt_sparse_put(uintptr_t key, const struct mt_live_block *block, uint64_t *displaced_id);

struct mt_live_block mt_sparse_take(uintptr_t key);

bool mt_sparse_visit(mt_live_visitor *visit, void *context);

/* Gives a visited block a new level or, with a level of 0, removes it. Returns false if it was freed
 * meanwhile. */
bool mt_sparse_revise(uintptr_t key, const struct mt_live_block *block, uint8_t level);

/* Kept only while the filter is in use. */
size_t mt_sparse_count(void);
