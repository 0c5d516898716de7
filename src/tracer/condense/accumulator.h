/* digest.h: runs events into the past, as the analyzer's replay would run them into a ledger.
 * Only later events tell whether an allocation was the peak. So steps change the survivors and the heaps at
 * once, but wait in a batch before they are added to the sums: a batch then needs one moment for each heap
 * that peaked in it, not one for each new peak. */
#pragma once

#include "tracer/condense/past.h"
#include "tracer/condense/sources.h"

enum { MT_BATCH_STEPS = 4096, MT_MOST_STEPS_PER_EVENT = 8 };

struct mt_step {
    uint64_t bytes;
    double weight;
    uint32_t account, born, from;
    uint8_t kind; /* enum mt_sum_kind */
    bool is_peak; /* set at the batch's end */
};

struct mt_digest {
    struct mt_past *past;
    struct mt_merge *merge;
    struct mt_table marks; /* uint64_t: their times, in order */
    uint32_t marks_passed;
    uint64_t start_ns, horizon_ns; /* of the process, and of the events that are sure to have been found */
    unsigned moments_wanted;       /* besides marks and peaks */

    struct mt_event_context context; /* of the last allocation */
    uint32_t context_row;
    size_t step_count;
    struct mt_step steps[MT_BATCH_STEPS];
};

enum mt_digest_outcome {
    MT_DIGEST_MORE,
    MT_DIGEST_AT_MOMENT, /* stopped as asked, or for lack of events, with every step before the last moment */
    MT_DIGEST_BROKEN,
};

/* Takes in up to `events`. With `stop`, it goes only as far as the next rise of the time. */
enum mt_digest_outcome mt_digest_run(struct mt_digest *digest, uint64_t events, bool stop);

/* How far apart the moments that are neither marks nor peaks should be, around this time. */
uint64_t mt_digest_spacing_ns(const struct mt_digest *digest, uint64_t time_ns);
