/* thread_groups.h: which threads share their accounts. Sums are kept for each thread and stack, so a pool of
 * threads that all run the same code would multiply them. A group is a thread with serial number 0. */
#pragma once

#include "tracer/condense/checkpoint_state.h"
#include "tracer/condense/sources.h"

/* The row that a thread's allocations count under: its own, or its group's. */
uint32_t mt_thread_groups_owner(struct mt_checkpoint_state *checkpoint, uint32_t thread);

/* Puts all but the newest of the threads that have ended into groups, by name. */
void mt_thread_groups_merge_ended(struct mt_checkpoint_state *checkpoint, struct mt_sources *sources);

enum { MT_GROUPINGS = 2, MT_TRIAL_FILTER_BITS = 17 };

/* Takes the accounts of a sample of the stacks, and counts the distinct hashes of what they would become if
 * the running threads were grouped too: by name, or all as one. */
struct mt_grouping_trial {
    uint64_t sampled_below;
    uint32_t before, after[MT_GROUPINGS];
    uint64_t seen[MT_GROUPINGS][(1 << MT_TRIAL_FILTER_BITS) / 64];
};

void mt_thread_groups_begin_trial(struct mt_grouping_trial *trial, uint64_t likely_accounts);

/* Call for each account. Its context is a row. */
void mt_thread_groups_try(struct mt_grouping_trial *trial, const struct mt_checkpoint_state *checkpoint,
                          const struct mt_checkpoint_account *account);

/* The checkpoint's flags for the mildest further grouping that would halve the accounts, or 0. */
uint64_t mt_thread_groups_wider(const struct mt_grouping_trial *trial,
                                const struct mt_checkpoint_state *checkpoint);
