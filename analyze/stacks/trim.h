/* trim.h: drops from raw stacks the callers that a summary never reads. Under an interpreter or a parser,
 * a million stacks come down to a few thousand. What stays:
 * - the inner end, as far out as it takes for `functions` frames outside libc to survive simplifying, with
 *   one frame for each recursion;
 * - the outer end, up to the innermost `main` or start-up frame, since simplifying cuts there;
 * - all of a stack that has a frame with no name below that outer end, since a summary counts those, or an
 *   interpreted one. But of an interpreter's own frames in a row, only the first stays. */
#pragma once

#include "stacks/prefix_tree.h"

struct mt_trimmer {
    struct mt_frame_table *frames;
    struct mt_prefix_tree *tree;
    unsigned functions;
    GArray *infos; /* by node */
};

void mt_trimmer_init(struct mt_trimmer *trimmer, struct mt_frame_table *frames, struct mt_prefix_tree *tree,
                     unsigned functions);
void mt_trimmer_clear(struct mt_trimmer *trimmer);

/* The trimmed form of a node. It can also be used as the parent of further frames. */
uint32_t mt_trimmer_trim(struct mt_trimmer *trimmer, uint32_t node);
