/* coarsen.h: makes the checkpoint smaller, in place and a little at a time. It drops the moments that are no
 * longer wanted, merges the accounts of threads that are in one group, and then adds up the sums that have
 * become alike. */
#pragma once

#include "tracer/condense/accumulator.h"

struct mt_coarsening {
    uint32_t contexts_left, accounts_left;
    uint32_t old_sums, sums_done; /* the table is emptied, and then refilled from its own rows */
    uint32_t kept_moments;
};

/* The accumulator's batch must be empty, and stay so until coarsening is finished. */
void mt_coarsen_begin(struct mt_coarsening *coarsening, struct mt_accumulator *accumulator);

/* Goes through this many rows, and adds at most as many to any table. Returns whether it is finished. */
bool mt_coarsen_run(struct mt_coarsening *coarsening, struct mt_checkpoint_state *checkpoint, uint64_t rows);
