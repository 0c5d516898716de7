#include "tracer/ended/member.h"

#include "tracer/state/tracer.h"

#include <errno.h>

enum {
    EVENTS_AT_ONCE = 8192,
    ROWS_AT_ONCE = 2048,
    SPARE_SUMS = 1 << 14,
    SPARE_MOMENTS = 1 << 10,
    LATE_EVENTS_NS = 1000000000, /* destructors run after the status says "exit" */
};

static mt_member_phase_fn describe, gather, read_ancestors, load, accumulate, coarsen;

void mt_member_begin(struct mt_member *member, struct mt_stacks *stacks, uint32_t row)
{
    memset(member, 0, offsetof(struct mt_member, accumulator.steps));
    member->stacks = stacks;
    member->process = mt_census_process(stacks->census, row);
    member->phase = describe;
    member->walk.run = member->process->first_run;
    mt_stacks_begin(stacks, row, &member->arena);
}

void mt_member_end(struct mt_member *member)
{
    mt_arena_clear(&member->arena);
    member->phase = NULL;
}

/* The accumulator follows this process's options. */
static bool has_like_options(const struct mt_description *description)
{
    return ((description->option_flags & MT_OPTION_TIMING) != 0) == mt_tracer.config.timing &&
           (description->mode == MT_MODE_CUSTOM) == (mt_tracer.config.mode == MT_MODE_CUSTOM);
}

static int describe(struct mt_member *member)
{
    const struct mt_census *census = member->stacks->census;
    const struct mt_census_process *process = member->process;
    if (!mt_census_describe(census, process, &member->description) ||
        !mt_census_read_status(census, process, &member->status))
        return -EIO;
    if (!has_like_options(&member->description))
        return -ENOTSUP;
    mt_sources_init(&member->sources, &member->arena,
                    mt_checkpoint_generation(mt_guarded_load(&member->status.checkpoint)));
    mt_checkpoint_state_init(&member->checkpoint, &member->arena);
    member->checkpoint.head.flags =
        member->description.option_flags & MT_OPTION_PAUSED ? MT_CHECKPOINT_PAUSED : 0;
    mt_table_init(&member->accounts, &member->arena, sizeof(struct mt_total_account), 0);

    struct mt_accumulator *accumulator = &member->accumulator;
    mt_table_init(&accumulator->marks, &member->arena, sizeof(uint64_t), 0);
    accumulator->checkpoint = &member->checkpoint;
    accumulator->merge = &member->sources.merge;
    accumulator->marks_wanted = UINT32_MAX; /* any that the process kept may end a period */
    accumulator->start_ns = process->start_ns;
    accumulator->horizon_ns = process->end_ns + LATE_EVENTS_NS;
    return mt_member_enter(member, gather);
}

static int gather(struct mt_member *member)
{
    struct mt_found_packet packet;
    if (!member->walk.run) {
        if (member->chunks < mt_guarded_load(&member->status.chunk_count))
            return -EIO;
        /* Steps are counted in 32 bits. */
        return member->sources.raw_bytes > INT32_MAX ? -E2BIG : mt_member_enter(member, read_ancestors);
    }
    if (mt_census_walk(member->stacks->census, &member->walk, &packet) &&
        packet.header.process == member->process->number) {
        member->chunks += packet.header.kind == MT_PACKET_CHUNK;
        mt_stacks_add_packet(member->stacks, &packet);
        mt_sources_add(&member->sources, &packet.header, packet.payload);
    }
    return 0;
}

static int read_ancestors(struct mt_member *member)
{
    return mt_stacks_read_ancestors(member->stacks) ? mt_member_enter(member, load) : 0;
}

static int load(struct mt_member *member)
{
    if (member->cursor < mt_checkpoint_packet_count(mt_guarded_load(&member->status.checkpoint))) {
        long bytes = mt_sources_read_checkpoint(&member->sources, (uint32_t)member->cursor++, member->raw,
                                                sizeof member->raw);
        return bytes < 0 ? (int)bytes
                         : mt_load_packet(&member->checkpoint, &member->sources, member->raw, (size_t)bytes);
    }
    const struct mt_merged_head *head = &member->stacks->totals->head;
    for (unsigned i = 0; i < head->time_count; i++)
        if (head->times_ns[i] >= member->checkpoint.head.time_ns)
            *(uint64_t *)mt_table_append(&member->accumulator.marks) = head->times_ns[i];
    member->coarsened_sums = member->checkpoint.sums.count;
    member->coarsened_moments = member->checkpoint.moments.count;
    mt_sources_start(&member->sources, member->checkpoint.head.time_ns);
    return mt_member_enter(member, accumulate);
}

static int accumulate(struct mt_member *member)
{
    const struct mt_checkpoint_state *checkpoint = &member->checkpoint;
    enum mt_accumulator_outcome outcome = mt_accumulator_run(&member->accumulator, EVENTS_AT_ONCE, false);
    if (outcome == MT_ACCUMULATOR_BROKEN)
        return -EBADMSG;
    if (outcome == MT_ACCUMULATOR_AT_MOMENT && member->sources.merge.count == 0) {
        member->end_ns = MT_MAX(member->process->end_ns, member->sources.merge.time_ns);
        return mt_member_enter(member, mt_member_name_accounts);
    }
    if (outcome == MT_ACCUMULATOR_AT_MOMENT)
        member->accumulator.horizon_ns = member->sources.merge.time_ns + LATE_EVENTS_NS;
    if (checkpoint->sums.count / 2 <= member->coarsened_sums + SPARE_SUMS &&
        checkpoint->moments.count / 2 <= member->coarsened_moments + SPARE_MOMENTS)
        return 0;
    mt_coarsen_begin(&member->coarsening, &member->accumulator);
    return mt_member_enter(member, coarsen);
}

static int coarsen(struct mt_member *member)
{
    if (!mt_coarsen_run(&member->coarsening, &member->checkpoint, ROWS_AT_ONCE))
        return 0;
    member->coarsened_sums = member->checkpoint.sums.count;
    member->coarsened_moments = member->checkpoint.moments.count;
    return mt_member_enter(member, accumulate);
}

int mt_member_advance(struct mt_member *member)
{
    int rc = member->arena.failed ? 0 : member->phase(member);
    if (member->arena.failed)
        return -ENOMEM;
    return rc < 0 ? rc : member->phase != NULL;
}
