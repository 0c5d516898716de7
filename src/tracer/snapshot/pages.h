/* pages.h: splits the heap's resident pages into blocks, rounding, pinned and empty. For the copy. */
#pragma once

#include "tracer/leaks/block_index.h"
#include "tracer/leaks/readable.h"

#include "common/snapshot.h"

/* Appends to `runs`, of struct mt_range, the resident anonymous pages that are not known to be something else
 * than the allocator's. Call before the copy takes much memory itself. Returns false if that is unknown. */
bool mt_pages_find_resident(const struct mt_readable *readable, struct mt_array *runs);

/* Fills in the four parts and, for each block, `pinned_bytes`: the rest of a page is shared equally among the
 * stacks of its blocks, and then among each stack's blocks. `nodes` has those stacks. */
void mt_pages_split(const struct mt_array *runs, const struct mt_block_index *index, const uint32_t *nodes,
                    uint32_t *pinned_bytes, struct mt_snapshot_facts *facts);
