/* wipe.h: wipes what a new block's memory held before, since a stale pointer there would hide a leak. */
#pragma once

#include "common/format.h"

/* Call once, at start-up. */
void mt_wipe_start(void);

/* How many bytes of `block`, which may be NULL, a resize through `entry` must leave as they are. */
size_t mt_wipe_kept_bytes(void *block, enum mt_entry entry);

/* Zeroes a block of `size` from `kept_bytes` on. Fresh pages stay untouched. */
void mt_wipe_block(void *block, size_t size, size_t kept_bytes, enum mt_entry entry);

/* If the program asks how large its blocks really are, it may use all of that: returns the function that
 * tells. Otherwise NULL. */
size_t (*mt_wipe_reach_of_blocks(void))(void *block);
