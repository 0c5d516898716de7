/* sum_runs.h: the sums of a round that are not in its table. A *run* is a series of batches, sorted by stack.
 * The first run is the last checkpoint's, which stays in the file. The others are spilled from the table, at
 * about an eighth of the size. A run never changes: its moments and contexts are brought up to date as it is
 * read. */
#pragma once

#include "tracer/condense/checkpoint_state.h"
#include "tracer/condense/row_order.h"
#include "tracer/condense/sources.h"
#include "tracer/condense/sum_batch.h"

#define MT_NO_NODE UINT64_MAX

struct mt_sum_run {
    uint64_t node; /* of the reader's sum, or MT_NO_NODE after the last */
    struct mt_batch_reader reader;
    uint32_t first, next, end; /* of its batches: packets of the checkpoint, or rows */
    const uint32_t *steps; /* by moment: one that leads up to it. NULL in the file, where it is the same */
};

struct mt_sum_runs {
    struct mt_checkpoint_state *checkpoint;
    struct mt_sources *sources;
    struct mt_table runs, batches;
    uint64_t spilled_sums, spilled_bytes;
    struct mt_row_order order;
    struct mt_batch_writer writer;
    uint8_t raw[MT_MOST_BATCH_BYTES]; /* the packet that the first run is at */
};

/* `runs` is zero at first. The last checkpoint has its sums in the packets from `first` up to `end`. */
void mt_sum_runs_init(struct mt_sum_runs *runs, struct mt_checkpoint_state *checkpoint,
                      struct mt_sources *sources, uint32_t first, uint32_t end);

/* Moves the table's sums into a new run. */
void mt_sum_runs_spill(struct mt_sum_runs *runs);

/* These put a run at its first sum, and at its next. They return 0 or a negative errno. */
int mt_sum_runs_rewind(struct mt_sum_runs *runs, struct mt_sum_run *run);
int mt_sum_runs_advance(struct mt_sum_runs *runs, struct mt_sum_run *run);

/* The key of the run's sum, by the checkpoint's present moments, with its context in place of an account. */
struct mt_sum_key mt_sum_runs_key(const struct mt_sum_runs *runs, const struct mt_sum_run *run);
