/* merged.c: fills a ledger from the totals of a group of merged processes. They know in which period blocks
 * were allocated and freed, so any other time is rounded down to the end of a period. */
#include "replay/replay_private.h"

/* Stands for each process's own peak. */
enum { PEAK_ALLOCATION = 1 };

struct group_loader {
    struct mt_replay *replay;
    const struct mt_group *group;
    unsigned counted, window_from, window_to; /* the periods that are over at --at, --since and --until */
    bool knows_union_peak;
};

static bool is_at_peak(struct mt_instant instant)
{
    return instant.allocations == PEAK_ALLOCATION;
}

static unsigned periods_until(const struct mt_group *group, struct mt_instant instant)
{
    if (instant.allocations == 0 || is_at_peak(instant))
        return 0;
    if (instant.time_ns >= group->facts.end_ns)
        return (unsigned)group->head.time_count + 1;
    return mt_merged_period(&group->head, instant.time_ns + 1);
}

bool mt_replay_group_knows(const struct mt_group *group, struct mt_instant instant)
{
    if (is_at_peak(instant))
        return false;
    if (instant.allocations == 0 || instant.time_ns < group->facts.start_ns ||
        instant.time_ns >= group->facts.end_ns)
        return true;
    unsigned periods = periods_until(group, instant);
    return periods && group->head.times_ns[periods - 1] == instant.time_ns &&
           !(group->facts.blurred_times >> (periods - 1) & 1);
}

static void add_heap(struct group_loader *loader, const struct mt_merged_heap *heap)
{
    struct mt_replay *replay = loader->replay;
    loader->knows_union_peak |= heap->heap == MT_HEAP_ALL && replay->ledger.union_number == MT_HEAP_ALL;
    if (mt_heap_is_union(heap->heap))
        return;
    uint32_t index = mt_replay_heap_index(replay, heap->heap);
    struct mt_heap_totals *totals = mt_ledger_heap(&replay->ledger, index);
    totals->peak_allocation = PEAK_ALLOCATION;
    totals->largest_bytes = MAX(totals->largest_bytes, (double)heap->largest_bytes);
    totals->unseen_cpu_ns =
        MAX(totals->unseen_cpu_ns, mt_real_value(heap->real_unseen_cpu_ns, &(struct mt_cursor){0}));
    mt_heap_totals_note_sampling(totals,
                                 &(struct mt_sampling){MT_SAMPLER_BYTES, (double)heap->byte_interval});
    mt_heap_totals_note_sampling(totals,
                                 &(struct mt_sampling){MT_SAMPLER_OBJECT, (double)heap->object_interval});
}

static uint32_t account_for(const struct group_loader *loader, const struct mt_group_sum *entry)
{
    struct mt_replay *replay = loader->replay;
    const struct mt_merged_context *context = &entry->context;
    const char *name = mt_definition_table_name(&replay->image->definitions, context->thread_name);
    const uint8_t *text = (const uint8_t *)(name ? name : "");
    mt_replay_name_thread(replay, context->thread_name, 0,
                          (struct mt_cursor){text, text + strlen((const char *)text), false});
    struct mt_event_state state = {
        .node = entry->sum.account,
        .context = {.thread = context->thread_name, .heap = context->heap, .scope = context->scope}};
    replay->in_window = entry->sum.born >= loader->window_from && entry->sum.born < loader->window_to;
    return mt_replay_account(replay, &state);
}

/* The first of the plan's moments at which a period is over. */
static uint16_t moment_after(const struct group_loader *loader, uint64_t period)
{
    const struct mt_group *group = loader->group;
    uint64_t end_ns = period < group->head.time_count ? group->head.times_ns[period] : UINT64_MAX;
    return (uint16_t)mt_moments_after(loader->replay->plan.moments, MIN(end_ns, group->facts.end_ns));
}

static void add_cohorts(const struct group_loader *loader, uint32_t index,
                        const struct mt_checkpoint_sum *sum, bool lasts, const struct mt_amount *amount)
{
    struct mt_replay *replay = loader->replay;
    uint16_t born = moment_after(loader, sum->born), count = (uint16_t)replay->plan.moments->len;
    mt_cohorts_add(&replay->cohorts, &(struct mt_cohort){index, born, moment_after(loader, sum->from),
                                                         moment_after(loader, sum->died), *amount});
    if (lasts)
        mt_cohorts_add(&replay->cohorts, &(struct mt_cohort){index, born, count - 1, count, *amount});
}

static void add_holding(const struct group_loader *loader, uint32_t index,
                        const struct mt_checkpoint_sum *sum, const struct mt_amount *amount)
{
    struct mt_replay *replay = loader->replay;
    struct mt_account *account = mt_ledger_account(&replay->ledger, index);
    enum mt_merged_holding holding = sum->kind == MT_SUM_HELD ? sum->bucket : MT_HELD_UNTIL_FREED;
    bool is_retained, asks_union = loader->knows_union_peak && replay->plan.heap == replay->plan.union_name &&
                                   mt_ledger_heap(&replay->ledger, account->heap_index)->is_part;
    if (is_at_peak(replay->plan.at))
        is_retained = holding == (asks_union ? MT_HELD_AT_PEAK_OF_ALL : MT_HELD_AT_PEAK);
    else if (replay->plan.at.time_ns == UINT64_MAX)
        is_retained = holding == MT_HELD_AT_END && replay->plan.at.allocations;
    else
        is_retained = sum->from < loader->counted && loader->counted <= sum->died;
    if (is_retained)
        mt_amount_add(&account->current, amount);
    account->peak_allocation = mt_ledger_heap(&replay->ledger, account->heap_index)->peak_allocation;
    if (holding == MT_HELD_AT_PEAK)
        mt_amount_add(&account->at_peak, amount);
    else if (holding == MT_HELD_AT_PEAK_OF_ALL && loader->knows_union_peak)
        mt_amount_add(&mt_ledger_union_peak(&replay->ledger, index)->amount, amount);
    else if (holding != MT_HELD_AT_PEAK_OF_ALL && account->selected && replay->plan.moments)
        add_cohorts(loader, index, sum, holding == MT_HELD_AT_END, amount);
}

static void add_sum(const struct group_loader *loader, const struct mt_group_sum *entry)
{
    struct mt_replay *replay = loader->replay;
    const struct mt_checkpoint_sum *sum = &entry->sum;
    struct mt_amount amount = {sum->amount.bytes, sum->amount.blocks, sum->amount.seen_bytes,
                               sum->amount.variance, sum->amount.samples};
    uint32_t index = account_for(loader, entry);
    if (sum->kind >= MT_SUM_TEMPORARY)
        add_holding(loader, index, sum, &amount);
    if (sum->kind == MT_SUM_HELD || sum->died >= loader->counted)
        return;
    struct mt_account *account = mt_ledger_account(&replay->ledger, index);
    if (sum->kind == MT_SUM_CPU)
        mt_ledger_add_cpu(&replay->ledger, index, &amount);
    else
        mt_amount_add(sum->kind == MT_SUM_ALLOCATED ? &account->allocated : &account->temporary, &amount);
    if (sum->kind != MT_SUM_TEMPORARY && replay->plan.histograms &&
        !(loader->group->facts.flags & MT_MERGED_NO_BUCKETS))
        mt_ledger_add_to_histogram(&replay->ledger, index,
                                   sum->kind == MT_SUM_CPU ? MT_HISTOGRAM_CPU : MT_HISTOGRAM_SIZE,
                                   sum->bucket ? UINT64_C(1) << (sum->bucket - 1) : 0, sum->amount.blocks);
}

/* Each point of the timeline gets the mean over its own time. Its maximum is a sum over processes, as it is
 * for those that are not merged. */
static void draw_slice(struct mt_replay *replay, const struct mt_merged_slice *slice, unsigned heap)
{
    const struct mt_group *group = replay->image->group;
    uint64_t width_ns = UINT64_C(1) << group->head.slice_bits, before_ns = 0;
    uint64_t from_ns = MAX(slice->slice * width_ns, group->facts.start_ns),
             to_ns = MIN((slice->slice + 1) * width_ns, group->facts.end_ns);
    for (guint i = 0; i < replay->plan.timeline->len; i++) {
        struct mt_point *point = &g_array_index(replay->plan.timeline, struct mt_point, i);
        uint64_t start_ns = MAX(before_ns, from_ns), end_ns = MIN(point->time_ns, to_ns);
        if (start_ns < end_ns) {
            double overlap = (double)(end_ns - start_ns) / (double)(to_ns - from_ns);
            double share = overlap * (double)width_ns / (double)(point->time_ns - before_ns);
            double bytes = heap < MT_TREND_HEAPS ? share * (double)slice->mean_bytes[heap] : 0;
            double ended = heap < MT_TREND_HEAPS ? overlap * (double)slice->ended_peak_bytes[heap] : 0;
            point->heap_bytes += bytes;
            point->heap_max_bytes += bytes + ended;
            point->rss_bytes += share * (double)slice->mean_resident_bytes;
        }
        before_ns = point->time_ns;
    }
}

void mt_replay_merged(struct mt_replay *replay)
{
    const struct mt_group *group = replay->image->group;
    const struct mt_plan *plan = &replay->plan;
    struct group_loader loader = {replay,
                                  group,
                                  periods_until(group, plan->at),
                                  periods_until(group, plan->since),
                                  periods_until(group, plan->until),
                                  false};
    for (guint i = 0; i < group->heaps->len; i++)
        add_heap(&loader, &g_array_index(group->heaps, struct mt_merged_heap, i));
    for (guint i = 0; i < group->sums->len; i++)
        add_sum(&loader, &g_array_index(group->sums, struct mt_group_sum, i));
    if (replay->ledger.union_number) {
        mt_ledger_heap(&replay->ledger, replay->ledger.union_index)->peak_allocation = PEAK_ALLOCATION;
        mt_union_take_group(&replay->ledger, loader.knows_union_peak);
    }
    for (guint i = 0; i < group->slices->len; i++)
        draw_slice(replay, &g_array_index(group->slices, struct mt_merged_slice, i),
                   mt_plan_trend_heap(plan));
    replay->paused = false;
    replay->paused_ns = group->facts.paused_ns;
}
