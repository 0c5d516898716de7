/* coarsen.h: makes the checkpoint smaller, a little at a time. It drops the moments that are no longer wanted
 * and merges threads that have ended, and then adds up the sums that have become alike. */
#pragma once

#include "tracer/condense/accumulator.h"

struct mt_coarsening {
    struct mt_table sums; /* the new ones */
    uint32_t done;        /* of the old ones */
    uint32_t kept_moments;
};

/* The accumulator's batch must be empty, and stay so until coarsening is finished. */
void mt_coarsen_begin(struct mt_coarsening *coarsening, const struct mt_accumulator *accumulator);

/* Returns whether it is finished. */
bool mt_coarsen_run(struct mt_coarsening *coarsening, struct mt_checkpoint_state *checkpoint, uint64_t sums);

/* Call before a round coarsens for the last time: no event may follow. */
void mt_coarsen_threads(struct mt_checkpoint_state *checkpoint, struct mt_sources *sources);
