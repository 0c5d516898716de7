/* accumulator.h: runs events into the checkpoint, as the analyzer's replay would run them into a ledger.
 * Only later events tell whether an allocation was the peak. So steps change the kept blocks and the heaps at
 * once, but wait in a batch before they are added to the sums: a batch then needs one moment for each heap
 * that peaked in it, not one for each new peak. */
#pragma once

#include "tracer/condense/checkpoint_state.h"
#include "tracer/condense/sources.h"

enum { MT_BATCH_STEPS = 4096, MT_MOST_STEPS_PER_EVENT = 8 };

struct mt_block_step {
    uint64_t bytes;
    double weight;
    uint32_t account, born, from;
    uint8_t kind;        /* enum mt_sum_kind */
    uint16_t peaked_row; /* of a heap that peaked here, or 0; set at the batch's end */
};

struct mt_accumulator {
    struct mt_checkpoint_state *checkpoint;
    struct mt_merge *merge;
    struct mt_table marks; /* uint64_t: their times, in order */
    uint32_t marks_passed;
    uint64_t start_ns, horizon_ns; /* of the process, and of the events that are sure to have been found */
    unsigned moments_wanted;       /* besides marks and peaks */
    unsigned marks_wanted;

    struct mt_event_context context; /* of the last allocation */
    uint32_t context_row;            /* or 0, if it must be looked up */
    size_t step_count;
    struct mt_block_step steps[MT_BATCH_STEPS];
};

enum mt_accumulator_outcome {
    MT_ACCUMULATOR_MORE,
    MT_ACCUMULATOR_AT_MOMENT, /* stopped as asked, or for lack of events, with every step before the last
                                 moment */
    MT_ACCUMULATOR_BROKEN,
};

/* Takes in up to `events`. With `stop`, it goes only as far as the next rise of the time. */
enum mt_accumulator_outcome mt_accumulator_run(struct mt_accumulator *accumulator, uint64_t events,
                                               bool stop);

/* How far apart the moments that are neither marks nor peaks should be, around this time. */
uint64_t mt_accumulator_spacing_ns(const struct mt_accumulator *accumulator, uint64_t time_ns);

/* Between accumulator.c and block_steps.c */

/* Takes in events until one is not about a block, which it returns, or until `*events` is counted down to 0.
 */
enum mt_event_kind mt_block_steps_run(struct mt_accumulator *accumulator, struct mt_event *event,
                                      uint64_t *events);

/* Adds the batch to the sums. */
void mt_block_steps_flush(struct mt_accumulator *accumulator);

void mt_block_steps_note_sampler(struct mt_kept_heap *heap, uint64_t kind, uint64_t interval);
