/* steps.h: the part of a digest that follows the blocks: the condenser's hot loop. */
#pragma once

#include "tracer/condense/digest.h"

/* Takes in events until one is not about a block, which it returns, or until `*events` is counted down to 0.
 */
enum mt_event_kind mt_steps_run(struct mt_digest *digest, struct mt_event *event, uint64_t *events);

/* Adds the batch to the sums. */
void mt_steps_flush(struct mt_digest *digest);

void mt_steps_note_sampler(struct mt_kept_heap *heap, uint64_t kind, uint64_t interval);
