/* sampled.c: what a replay does for the sampled malloc heap alone: it applies the ceiling to every figure,
 * and notes how finely the end of the run was sampled. */
#include "replay/replay_private.h"

#include <math.h>

static uint32_t malloc_index(struct mt_replay *replay)
{
    return mt_replay_heap_index(replay, MT_HEAP_MALLOC);
}

static struct mt_heap_totals *malloc_totals(struct mt_replay *replay)
{
    uint32_t index = malloc_index(replay); /* this may move the heaps */
    return mt_ledger_heap(&replay->ledger, index);
}

void mt_sampled_step(struct mt_replay *replay, uint32_t heap_index, double change_bytes)
{
    struct mt_sampled *sampled = &replay->sampled;
    struct mt_ceiling *ceiling = &mt_ledger_heap(&replay->ledger, heap_index)->ceiling;
    mt_ceiling_update(ceiling);
    if (heap_index != replay->heap_index)
        return;
    double cut_bytes = ceiling->cut * sampled->selected_estimated_bytes;
    mt_curve_step(&replay->curve, change_bytes - (cut_bytes - sampled->drawn_cut_bytes));
    sampled->drawn_cut_bytes = cut_bytes;
}

void mt_sampled_take_rss(struct mt_replay *replay, const struct mt_event *event)
{
    struct mt_ceiling *ceiling = &malloc_totals(replay)->ceiling;
    double anonymous_bytes = (double)event->rss.resident_bytes - (double)event->rss.file_bytes;
    if (!event->rss.data_bytes && ceiling->mapped_bytes == 0)
        return;
    ceiling->mapped_bytes = (double)event->rss.data_bytes;
    ceiling->resident_bytes = event->rss.data_bytes ? anonymous_bytes + (double)event->rss.swapped_bytes : 0;
    replay->sampled.most_data_bytes = (double)event->rss.most_data_bytes;
    bool was_cut = ceiling->cut > 0;
    mt_sampled_step(replay, malloc_index(replay), 0);
    if (was_cut)
        mt_replay_check_late_peak(replay, malloc_index(replay));
}

void mt_sampled_take_interval(struct mt_replay *replay, double interval)
{
    struct mt_sampled *sampled = &replay->sampled;
    sampled->interval = interval;
    sampled->late_interval =
        replay->now_ns > sampled->late_ns ? MAX(sampled->late_interval, interval) : interval;
}

static void keep_cuts(struct mt_replay *replay, unsigned moments)
{
    struct mt_sampled *sampled = &replay->sampled;
    while (sampled->cut_count < MIN(moments, MT_MAX_MOMENTS))
        sampled->cuts[sampled->cut_count++] = malloc_totals(replay)->ceiling.cut;
}

void mt_sampled_take_time(struct mt_replay *replay)
{
    keep_cuts(replay, replay->moment);
}

static void count_block(const struct mt_block *block, void *context)
{
    struct mt_replay *replay = context;
    if (block->account >= replay->ledger.accounts->len) /* a placeholder */
        return;
    const struct mt_account *account = mt_ledger_account(&replay->ledger, block->account);
    const struct mt_sampling *sampling =
        &g_array_index(replay->samplings, struct mt_sampling, block->sampling);
    struct mt_amount amount = mt_amount_of((double)block->bytes, mt_weight_of(sampling, block->bytes));
    mt_ceiling_count(&mt_ledger_heap(&replay->ledger, account->heap_index)->ceiling, &amount, 1);
    if (account->selected && account->heap_index == replay->heap_index)
        replay->sampled.selected_estimated_bytes += amount.bytes - amount.seen_bytes;
}

double mt_sampled_take_checkpoint(struct mt_replay *replay, const struct mt_rss *rss)
{
    struct mt_ledger *ledger = &replay->ledger;
    const struct mt_checkpoint_head *head = &replay->image->checkpoint.head;
    uint32_t index = malloc_index(replay);
    struct mt_heap_totals *totals = mt_ledger_heap(ledger, index);
    replay->sampled = (struct mt_sampled){
        .cut_count = replay->plan.moments ? mt_moments_after(replay->plan.moments, head->time_ns) : 0,
        .late_ns = MAX(replay->sampled.late_ns, head->time_ns)};
    mt_sampled_take_interval(replay, totals->byte_interval);
    totals->ceiling = (struct mt_ceiling){0};
    mt_block_table_each(&replay->live, count_block, replay);

    struct mt_ceiling at_peak = {.resident_bytes =
                                     totals->byte_interval > 0 ? rss->resident_bytes - rss->file_bytes : 0};
    for (guint i = 0; i < ledger->accounts->len; i++)
        if (mt_ledger_account(ledger, i)->heap_index == index)
            mt_ceiling_count(&at_peak, &mt_ledger_account(ledger, i)->at_peak, 1);
    mt_ceiling_update(&at_peak);
    /* A peak is never below what is held at the end. */
    double cut_bytes = MIN(mt_ceiling_cut_bytes(&at_peak), totals->peak_bytes - totals->bytes);
    totals->frozen_cut = totals->peak_cut = 0;
    if (cut_bytes <= 0)
        return INFINITY;
    totals->peak_cut = cut_bytes / at_peak.estimated_bytes;
    totals->peak_bytes -= cut_bytes;
    return totals->peak_bytes;
}

static void cut_cohort(struct mt_replay *replay, struct mt_cohort cohort)
{
    for (unsigned moment = cohort.from; moment < cohort.died; moment++) {
        if (replay->sampled.cuts[moment] == 0)
            continue;
        struct mt_cohort cut = {cohort.row, cohort.born, (uint16_t)moment, (uint16_t)(moment + 1),
                                mt_amount_cut(&cohort.amount, replay->sampled.cuts[moment])};
        mt_amount_subtract(&cut.amount, &cohort.amount);
        mt_cohorts_add(&replay->cohorts, &cut);
    }
}

void mt_sampled_finish(struct mt_replay *replay)
{
    if (!replay->cohorts.list)
        return;
    keep_cuts(replay, replay->plan.moments->len);
    bool has_cut = false;
    for (unsigned moment = 0; moment < replay->sampled.cut_count; moment++)
        has_cut |= replay->sampled.cuts[moment] > 0;
    if (!has_cut)
        return;
    g_autoptr(GArray) whole = g_array_copy(replay->cohorts.list); /* a cut may be added to one of these */
    uint32_t index = malloc_index(replay);
    for (guint i = 0; i < whole->len; i++) {
        struct mt_cohort cohort = g_array_index(whole, struct mt_cohort, i);
        if (cohort.amount.variance > 0 && mt_ledger_account(&replay->ledger, cohort.row)->heap_index == index)
            cut_cohort(replay, cohort);
    }
}
