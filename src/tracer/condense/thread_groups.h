/* thread_groups.h: which threads share their accounts. Sums are kept for each thread and stack, so a pool of
 * threads that all run the same code would multiply them. A group is a thread with serial number 0. */
#pragma once

#include "tracer/condense/checkpoint_state.h"
#include "tracer/condense/sources.h"

/* The row that a thread's allocations count under: its own, or its group's. */
uint32_t mt_thread_groups_owner(struct mt_checkpoint_state *checkpoint, uint32_t thread);

/* Puts all but the newest of the threads that have ended into groups, by name. */
void mt_thread_groups_merge_ended(struct mt_checkpoint_state *checkpoint, struct mt_sources *sources);

/* Groups the running threads too, from now on, if that would halve the accounts. Returns whether it does. */
bool mt_thread_groups_widen(struct mt_checkpoint_state *checkpoint);
