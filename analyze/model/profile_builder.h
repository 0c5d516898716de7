/* draft.h: a profile under construction, and the owner of all that a finished one points to. */
#pragma once

#include "model/replay.h"
#include "model/warnings.h"

struct mt_draft {
    struct mt_profile profile; /* first, so that the caller's pointer is one to the whole */
    GArray *rows, *processes, *mappings, *marks, *timeline, *buckets, *moments, *cohorts;
    GArray *leaked_blocks, *holds;
    struct mt_heaps heaps;
    struct mt_map heap_peaks; /* by heap: the bytes of the largest peak of any process */
    struct mt_warnings warnings;
    GStringChunk *strings;
    GPtrArray *owned_arrays;
};

struct mt_draft *mt_draft_new(const struct mt_runs *runs, unsigned moments);

/* Adds a replayed process and what its heaps were like. */
void mt_draft_add_process(struct mt_draft *draft, const struct mt_replay *replay, unsigned metrics);

/* Adds the modules of an image and of its ancestors, leaving out the definitions in `done`. */
void mt_draft_add_mappings(struct mt_draft *draft, struct mt_symbols *symbols, const struct mt_image *image,
                           GHashTable *done);

/* Derives the simplified stacks and fills in the profile's arrays. No stack can be found afterwards. */
void mt_draft_finish(struct mt_draft *draft, struct mt_stacks *stacks);
