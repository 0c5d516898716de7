/* member_sums.c: moments become periods. What the process held at its end, and at its own peak, is kept
 * apart, since reports add those up over processes. The sums and blocks are gone through twice: to
 * measure them, and to add them. */
#include "tracer/ended/member.h"

#include "common/weight.h"

#include <errno.h>

enum { ROWS_AT_ONCE = 512 };

static mt_member_phase_fn add_process, add_sums, add_blocks, add_marks;

int mt_member_name_accounts(struct mt_member *member)
{
    const struct mt_checkpoint_state *checkpoint = &member->checkpoint;
    struct mt_stacks *stacks = member->stacks;
    if (member->accounts.count == checkpoint->accounts.count) {
        for (uint32_t row = 1; row <= checkpoint->heaps.count; row++)
            mt_stacks_name(stacks, MT_KEPT(checkpoint, heap, row)->heap);
        return stacks->undefined ? -ENOENT : mt_member_enter(member, add_sums);
    }
    for (int i = 0; i < ROWS_AT_ONCE && member->accounts.count < checkpoint->accounts.count; i++) {
        struct mt_account_key key = MT_KEPT(checkpoint, account, member->accounts.count + 1)->key;
        const struct mt_checkpoint_context *context = &MT_KEPT(checkpoint, context, key.context)->key;
        const char *thread = MT_KEPT(checkpoint, thread, (uint32_t)context->thread)->name;
        *(struct mt_total_account *)mt_table_append(&member->accounts) = (struct mt_total_account){
            .thread_name =
                mt_totals_thread_name(stacks->totals, thread, MT_THREAD_NAME_BYTES, &member->flags),
            .heap = mt_stacks_name(stacks, context->heap),
            .scope = mt_stacks_name(stacks, context->scope),
            .node = mt_stacks_node(stacks, key.node),
        };
    }
    return stacks->undefined ? -ENOENT : 0;
}

static uint8_t period_of(const struct mt_member *member, uint32_t moment)
{
    const struct mt_checkpoint_state *checkpoint = &member->checkpoint;
    uint64_t time_ns = moment > checkpoint->moments.count
                           ? member->end_ns
                           : MT_KEPT(checkpoint, moment, moment)->facts.time_ns;
    return (uint8_t)mt_merged_period(&member->stacks->totals->head, time_ns);
}

/* Those that fall among the events between two moments, as where the process had thinned its marks. */
static uint64_t blurred_times(const struct mt_member *member)
{
    uint64_t bits = 0;
    for (uint32_t row = 2; row <= member->checkpoint.moments.count; row++) {
        const struct mt_checkpoint_moment *before = &MT_KEPT(&member->checkpoint, moment, row - 1)->facts;
        unsigned period = mt_merged_period(&member->stacks->totals->head, before->time_ns + before->quiet_ns);
        for (; period < period_of(member, row); period++)
            bits |= UINT64_C(1) << period;
    }
    return bits;
}

static void add_to_group(const struct mt_member *member, struct mt_merged_group *group)
{
    const struct mt_status *status = &member->status;
    const struct mt_checkpoint_head *head = &member->checkpoint.head;
    uint64_t state = mt_guarded_load(&status->state), start_ns = member->process->start_ns;
    group->start_ns = group->images++ ? MT_MIN(group->start_ns, start_ns) : start_ns;
    group->end_ns = MT_MAX(group->end_ns, member->end_ns);
    group->forked += member->process->forked;
    group->replaced += state == MT_STATE_EXEC;
    group->killed += state == MT_STATE_RUNNING;
    group->failed += state >> 8 != 0;
    group->paused_ns += head->paused_ns;
    if (head->flags & MT_CHECKPOINT_PAUSED)
        group->paused_ns += member->end_ns - MT_MIN(member->end_ns, MT_MAX(head->time_ns, start_ns));
    group->lost_allocations += mt_guarded_load(&status->lost_allocations);
    group->lost_frees += mt_guarded_load(&status->lost_frees);
    group->fault = group->fault ? group->fault : mt_guarded_load(&status->fault);
    group->flags |=
        member->flags | (head->flags & MT_CHECKPOINT_NO_BUCKETS ? MT_MERGED_NO_BUCKETS : 0) |
        (head->flags & (MT_CHECKPOINT_NAMES_LOST | MT_CHECKPOINT_THREADS_GROUPED) ? MT_MERGED_NAMES_LOST
                                                                                  : 0) |
        (member->sources.writers.count > 1 ? MT_MERGED_THREADED : 0);
    group->blurred_times |= blurred_times(member);
}

/* One sample at a wide interval may stand for more than its process ever held. */
static void find_cuts(struct mt_member *member)
{
    const struct mt_checkpoint_state *checkpoint = &member->checkpoint;
    uint64_t room_bytes = checkpoint->rss.resident_bytes - checkpoint->rss.file_bytes;
    for (uint32_t row = 1; row <= checkpoint->moments.count; row++) {
        const struct mt_checkpoint_rss *rss = &MT_KEPT(checkpoint, moment, row)->facts.rss;
        room_bytes = MT_MAX(room_bytes, rss->resident_bytes - rss->file_bytes);
    }
    for (int when = 0; when < MT_CUT_NEVER; when++) {
        const struct mt_estimate *estimate = &member->estimates[when];
        if (room_bytes && member->description.mode != MT_MODE_OBJECT && mt_estimate_is_rough(estimate) &&
            estimate->unseen_bytes > 0)
            member->cuts[when] =
                mt_estimate_excess_bytes(estimate, room_bytes, UINT64_MAX) / estimate->unseen_bytes;
    }
}

static int add_process(struct mt_member *member)
{
    find_cuts(member);
    const struct mt_checkpoint_state *checkpoint = &member->checkpoint;
    struct mt_totals *totals = member->stacks->totals;
    member->is_being_added = true;
    mt_census_add_obstacle(&member->description, member->stacks->own.obstacle);
    member->group = mt_totals_define(totals, MT_RECORD_MERGED_GROUP, member->description.shared,
                                     member->description.shared_bytes);
    add_to_group(member, mt_totals_group(totals, member->group));
    mt_totals_add_process(totals, member->process->number);
    totals->head.marks_dropped += member->stacks->own.marks_dropped;
    for (uint32_t row = 1; row <= checkpoint->heaps.count; row++) {
        const struct mt_kept_heap *heap = MT_KEPT(checkpoint, heap, row);
        mt_totals_add_heap(totals,
                           &(struct mt_merged_heap){member->group, mt_stacks_name(member->stacks, heap->heap),
                                                    heap->byte_interval, heap->object_interval,
                                                    heap->largest_bytes, mt_real_from(heap->unseen_cpu_ns)});
    }
    for (size_t i = 0; i < checkpoint->trend_count; i++) {
        const struct mt_checkpoint_trend *point = &checkpoint->trend[i];
        mt_totals_add_trend(totals, member->group, point, MT_MAX(point->time_ns, member->process->start_ns),
                            i + 1 < checkpoint->trend_count ? point[1].time_ns : member->end_ns);
    }
    struct mt_total_slice *last =
        mt_totals_slice(totals, member->group, member->end_ns >> totals->head.slice_bits);
    for (uint32_t heap = 0; heap < MT_TREND_HEAPS; heap++) {
        double cut_bytes = member->cuts[heap] * member->estimates[heap].unseen_bytes;
        last->ended_peak_bytes[heap] +=
            (uint64_t)MT_MAX(MT_KEPT(checkpoint, heap, heap + 1)->peak_bytes - cut_bytes, 0);
    }
    return mt_member_enter(member, add_sums);
}

static const struct mt_kept_context *context_of(const struct mt_member *member, uint32_t account)
{
    const struct mt_checkpoint_state *checkpoint = &member->checkpoint;
    return MT_KEPT(checkpoint, context, MT_KEPT(checkpoint, account, account)->key.context);
}

static void take_sum(struct mt_member *member, struct mt_total_key key, unsigned when,
                     struct mt_checkpoint_amount amount)
{
    when = mt_heap_is_allocator(key.account.heap) ? when : MT_CUT_NEVER;
    if (!member->is_being_added) {
        mt_estimate_add(&member->estimates[when], &amount);
        return;
    }
    double cut = member->cuts[when];
    amount.bytes -= cut * (amount.bytes - amount.seen_bytes);
    amount.blocks -= cut * (amount.blocks - amount.samples);
    amount.variance *= (1 - cut) * (1 - cut);
    mt_totals_add_sum(member->stacks->totals, key, &amount);
}

static void take_if_at_peak(struct mt_member *member, struct mt_sum_key moments, struct mt_total_key key,
                            uint32_t heap_row, const struct mt_checkpoint_amount *amount)
{
    const struct mt_kept_heap *heap = MT_KEPT(&member->checkpoint, heap, heap_row);
    uint32_t peak = heap->peak_end_step
                        ? mt_checkpoint_state_moment_after(&member->checkpoint, heap->peak_end_step - 1)
                        : 0;
    uint8_t holding = heap->heap == MT_HEAP_ALL ? MT_HELD_AT_PEAK_OF_ALL : MT_HELD_AT_PEAK;
    if (moments.from <= peak && peak < moments.died)
        take_sum(member,
                 (struct mt_total_key){key.account, MT_SUM_HELD, holding, key.born, key.born, key.born},
                 heap_row - 1, *amount);
}

/* Blocks that died after the last moment were held at the end. */
static void add_sum(struct mt_member *member, struct mt_sum_key moments,
                    const struct mt_checkpoint_amount *amount)
{
    const struct mt_checkpoint_state *checkpoint = &member->checkpoint;
    struct mt_total_key key = {*(struct mt_total_account *)mt_table_row(&member->accounts, moments.account),
                               moments.kind,
                               (uint8_t)moments.bucket,
                               period_of(member, moments.born),
                               period_of(member, moments.from),
                               period_of(member, moments.died)};
    key.account.group = member->group;
    if (moments.died > checkpoint->moments.count)
        key.bucket = MT_HELD_AT_END;
    if (key.kind != MT_SUM_HELD || key.bucket == MT_HELD_AT_END || key.from < key.died)
        take_sum(member, key, moments.died > checkpoint->moments.count ? MT_CUT_AT_END : MT_CUT_NEVER,
                 *amount);

    const struct mt_kept_context *context = context_of(member, moments.account);
    take_if_at_peak(member, moments, key, context->heap_row, amount);
    if (mt_heap_is_part(context->key.heap, MT_HEAP_ALL))
        take_if_at_peak(member, moments, key, MT_TREND_ALL + 1, amount);
}

static int add_sums(struct mt_member *member)
{
    for (int i = 0; i < ROWS_AT_ONCE; i++) {
        if (member->cursor == member->checkpoint.sums.count)
            return mt_member_enter(member, add_blocks);
        const struct mt_kept_sum *sum = MT_KEPT(&member->checkpoint, sum, (uint32_t)++member->cursor);
        add_sum(member, sum->key, &sum->amount);
    }
    return 0;
}

static void add_block(struct mt_member *member, const struct mt_packed_block *block)
{
    const struct mt_checkpoint_state *checkpoint = &member->checkpoint;
    struct mt_wide_block whole = mt_kept_blocks_read(&checkpoint->kept_blocks, block);
    if (!whole.account)
        return;
    const struct mt_checkpoint_context *context = &context_of(member, whole.account)->key;
    double weight = whole.weight > 0
                        ? whole.weight
                        : mt_sample_weight(context->sampler_kind, context->interval, whole.bytes);
    struct mt_sum_key moments = {.account = whole.account,
                                 .born = mt_checkpoint_state_moment_after(checkpoint, block->born),
                                 .kind = MT_SUM_HELD,
                                 .from = mt_checkpoint_state_moment_after(checkpoint, whole.from),
                                 .died = checkpoint->moments.count + 1};
    struct mt_checkpoint_amount amount = mt_estimate_of_block((double)whole.bytes, weight);
    add_sum(member, moments, &amount);
}

static int add_blocks(struct mt_member *member)
{
    const struct mt_table *groups = &member->checkpoint.kept_blocks.groups;
    if (member->cursor == groups->count)
        return mt_member_enter(member, member->is_being_added ? add_marks : add_process);
    const struct mt_block_group *group = mt_table_row(groups, (uint32_t)++member->cursor);
    for (unsigned i = 0; i < group->used; i++)
        add_block(member, &group->blocks[i]);
    return 0;
}

static int add_marks(struct mt_member *member)
{
    const struct mt_table *marks = &member->stacks->own.marks;
    if (member->cursor == marks->count)
        return mt_member_enter(member, NULL);
    mt_totals_add_mark(member->stacks->totals,
                       *(struct mt_cursor *)mt_table_row(marks, (uint32_t)++member->cursor));
    return 0;
}
