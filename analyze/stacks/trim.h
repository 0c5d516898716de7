/* trim.h: drops from raw stacks the callers that a summary never reads. Under an interpreter or a parser,
 * a million stacks come down to a few thousand. What stays:
 * - the inner end, as far out as it takes for `functions` frames outside libc to survive simplifying;
 * - the stem, up to the innermost `main` or start-up frame, since simplifying cuts there;
 * - all of a stack that has a frame with no name below its stem, since a summary counts those. */
#pragma once

#include "stacks/prefix_tree.h"

struct mt_abridger {
    struct mt_frames *frames;
    struct mt_prefix_tree *tree;
    unsigned functions;
    GArray *notes; /* by node */
};

void mt_abridger_init(struct mt_abridger *abridger, struct mt_frames *frames, struct mt_prefix_tree *tree,
                      unsigned functions);
void mt_abridger_clear(struct mt_abridger *abridger);

/* The node that stands for this one, and for it as the caller of any further frames. */
uint32_t mt_abridge(struct mt_abridger *abridger, uint32_t node);
