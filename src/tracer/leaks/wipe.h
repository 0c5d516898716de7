/* wipe.h: wipes what a new block's memory held before, since a stale pointer there would hide a leak. */
#pragma once

#include "common/format.h"

/* Call once, at start-up. */
void mt_wipe_start(void);

/* Once its constructor has run. Until then tcmalloc's malloc_usable_size allocates, and answers wrongly. */
void mt_wipe_allocator_is_ready(void);

/* The program has made a coroutine whose stack has this size: what is wiped after each call must fit. */
void mt_wipe_note_stack(size_t bytes);

/* From now on any entry point may give a block that is not the allocator's under malloc. */
void mt_wipe_note_second_allocator(void);

/* How many bytes of `block`, which may be NULL, a resize through `entry` must leave as they are. */
size_t mt_wipe_kept_bytes(void *block, enum mt_entry entry);

/* Zeroes a block of `size` from `kept_bytes` on. Fresh pages stay untouched. */
void mt_wipe_block(void *block, size_t size, size_t kept_bytes, enum mt_entry entry);

/* The function that tells how large any live block really is, or NULL. */
size_t (*mt_wipe_usable_size(void))(void *block);

/* If the program asks how large its blocks really are, it may use all of that: returns the function that
 * tells. Otherwise NULL. */
size_t (*mt_wipe_reach_of_blocks(void))(void *block);
