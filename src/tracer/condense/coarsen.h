/* fold.h: makes the past smaller, a little at a time. It drops the moments that are no longer wanted and
 * merges threads that have ended, and then adds up the sums that have become alike. */
#pragma once

#include "tracer/condense/digest.h"

struct mt_fold {
    struct mt_table sums; /* the new ones */
    uint32_t done;        /* of the old ones */
    uint32_t kept_moments;
};

/* The digest's batch must be empty, and stay so until the fold is finished. */
void mt_fold_begin(struct mt_fold *fold, const struct mt_digest *digest);

/* Returns whether it is finished. */
bool mt_fold_run(struct mt_fold *fold, struct mt_past *past, uint64_t sums);

/* Call before the last folds of a round: no event may follow. */
void mt_fold_threads(struct mt_past *past, struct mt_sources *sources);
