/* member.h: adds one ended process to the totals, in small pieces of work. member.c condenses all of its
 * history, as the process itself would have, and member_sums.c adds up the resulting checkpoint. */
#pragma once

#include "tracer/condense/checkpoint_packets.h"
#include "tracer/condense/coarsen.h"
#include "tracer/ended/stacks.h"
#include "tracer/sample/estimate.h"

/* The moments at which estimates are cut: each peak, by enum mt_trend_heap, and then these. */
enum { MT_CUT_AT_END = MT_TREND_HEAPS, MT_CUT_NEVER, MT_CUT_COUNT };

struct mt_member;
typedef int mt_member_phase_fn(struct mt_member *member);

struct mt_member {
    struct mt_arena arena;
    struct mt_stacks *stacks;
    const struct mt_census_process *process;
    mt_member_phase_fn *phase; /* NULL at the end */
    uint64_t cursor;           /* within the phase */
    struct mt_packet_walk walk;
    uint64_t chunks, end_ns, flags;
    uint32_t coarsened_sums, coarsened_moments;
    bool is_being_added; /* the totals have a part of it, so it can no longer be left out */
    uint32_t group;
    /* Of the sampled heaps: a first pass measures, and the second cuts by these shares. */
    struct mt_estimate estimates[MT_CUT_COUNT];
    double cuts[MT_CUT_COUNT];
    struct mt_table accounts; /* struct mt_total_account, in the rows of the checkpoint's */
    struct mt_status status;
    struct mt_sources sources;
    struct mt_checkpoint_state checkpoint;
    struct mt_coarsening coarsening;
    struct mt_accumulator accumulator;
    struct mt_description description;
    uint8_t raw[MT_MOST_CHECKPOINT_PACKET_BYTES];
};

/* `row` is the process's in the census. */
void mt_member_begin(struct mt_member *member, struct mt_stacks *stacks, uint32_t row);

/* Returns 1 if there is more to do, 0 if the process is in the totals, or a negative errno. */
int mt_member_advance(struct mt_member *member);

/* Harmless on one that is zero, or has been ended. */
void mt_member_end(struct mt_member *member);

/* Between the two files: the first phase of member_sums.c. */
mt_member_phase_fn mt_member_name_accounts;

static inline int mt_member_enter(struct mt_member *member, mt_member_phase_fn *phase)
{
    member->phase = phase;
    member->cursor = 0;
    return 0;
}
