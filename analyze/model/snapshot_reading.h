/* snapshot_reading.h: what the files that turn one process's snapshot into rows share. */
#pragma once

#include "model/profile_builder.h"
#include "trace/heap_graph.h"

struct mt_snapshot_reading {
    struct mt_profile_builder *builder;
    struct mt_replay *replay;
    struct mt_stack_resolver *stacks;
    const struct mt_query *query;
    const struct mt_snapshot *snapshot;
    struct mt_heap_graph graph;
    struct mt_resolved_stack *origins; /* by the graph's origin */
    uint32_t heaps[2];                 /* the profile's malloc and python, or UINT32_MAX if not asked for */
    bool *is_selected;                 /* by block: its heap, thread and time are asked for */
};

static inline uint32_t mt_snapshot_reading_heap(const struct mt_snapshot_reading *reading, uint32_t block)
{
    return reading->heaps[(reading->graph.blocks[block].flags & MT_BLOCK_PYTHON) != 0];
}

/* Whether the trace has the block's allocation, as that of this process. */
static inline bool mt_snapshot_reading_counts(const struct mt_snapshot_reading *reading, uint32_t block)
{
    return reading->is_selected[block] && !(reading->graph.blocks[block].flags & MT_BLOCK_UNCOUNTED);
}

/* held_rows.c. It frees the graph's pointers. */
void mt_snapshot_reading_add_held(struct mt_snapshot_reading *reading);
