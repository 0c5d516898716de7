/* sampled.c: what a replay does for the heaps that share the sampler, malloc, python and ruby: it applies the
 * ceiling to every figure, and notes how finely the end of the run was sampled. */
#include "replay/replay_private.h"

static void draw_cut(struct mt_replay *replay, bool is_drawn, double change_bytes)
{
    struct mt_sampled *sampled = &replay->sampled;
    double cut_bytes = replay->ledger.ceiling.cut * sampled->selected_estimated_bytes;
    if (is_drawn || cut_bytes != sampled->drawn_cut_bytes)
        mt_curve_step(&replay->curve, change_bytes - (cut_bytes - sampled->drawn_cut_bytes));
    sampled->drawn_cut_bytes = cut_bytes;
}

void mt_sampled_step(struct mt_replay *replay, const struct mt_heap_totals *changed, double change_bytes)
{
    struct mt_ceiling *ceiling = &replay->ledger.ceiling;
    double cut = ceiling->cut;
    mt_ceiling_update(ceiling);
    replay->sampled.has_eased |=
        ceiling->cut < cut && ceiling->estimated_bytes - changed->estimated_bytes >= 0.5;
    draw_cut(replay, changed->is_asked, change_bytes);
}

void mt_sampled_take_rss(struct mt_replay *replay, const struct mt_event *event)
{
    struct mt_ceiling *ceiling = &replay->ledger.ceiling;
    double anonymous_bytes = (double)event->rss.resident_bytes - (double)event->rss.file_bytes;
    if (!event->rss.data_bytes && ceiling->mapped_bytes == 0)
        return;
    ceiling->mapped_bytes = (double)event->rss.data_bytes;
    ceiling->resident_bytes = event->rss.data_bytes ? anonymous_bytes + (double)event->rss.swapped_bytes : 0;
    replay->sampled.most_data_bytes = (double)event->rss.most_data_bytes;
    bool was_cut = ceiling->cut > 0;
    mt_ceiling_update(ceiling);
    draw_cut(replay, mt_ledger_heap(&replay->ledger, replay->heap_index)->is_capped, 0);
    if (was_cut)
        mt_replay_check_late_peaks(replay);
}

/* The process has an interpreter's heap even if it took no sample there. */
static void add_interpreter(struct mt_replay *replay, unsigned heap)
{
    if (!(replay->plan.heaps->interpreters >> heap & 1) || !mt_heaps_may_have(replay->image, heap))
        return;
    uint32_t index = mt_replay_heap_index(replay, heap);
    mt_ledger_heap(&replay->ledger, index)->used = true;
}

static bool shares_sampler(const struct mt_heap_totals *totals)
{
    return totals->number == MT_HEAP_MALLOC || (mt_heap_is_allocator(totals->number) && totals->used);
}

void mt_sampled_share_intervals(struct mt_replay *replay)
{
    struct mt_ledger *ledger = &replay->ledger;
    add_interpreter(replay, MT_HEAP_PYTHON);
    add_interpreter(replay, MT_HEAP_RUBY);
    struct mt_sampling by_bytes = {MT_SAMPLER_BYTES, 0}, by_object = {MT_SAMPLER_OBJECT, 0};
    for (guint i = 0; i < ledger->heaps->len; i++) {
        const struct mt_heap_totals *totals = mt_ledger_heap(ledger, i);
        by_bytes.interval = MAX(by_bytes.interval, shares_sampler(totals) ? totals->byte_interval : 0);
        by_object.interval = MAX(by_object.interval, shares_sampler(totals) ? totals->object_interval : 0);
    }
    for (guint i = 0; i < ledger->heaps->len; i++) {
        if (!shares_sampler(mt_ledger_heap(ledger, i)))
            continue;
        mt_heap_totals_note_sampling(mt_ledger_heap(ledger, i), &by_bytes);
        mt_heap_totals_note_sampling(mt_ledger_heap(ledger, i), &by_object);
    }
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
        sampled->cuts[sampled->cut_count++] = replay->ledger.ceiling.cut;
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
    struct mt_ledger *ledger = &replay->ledger;
    struct mt_heap_totals *totals = mt_ledger_heap(ledger, account->heap_index);
    if (!totals->is_capped)
        return;
    double estimated_bytes = amount.bytes - amount.seen_bytes;
    mt_ceiling_count(&ledger->ceiling, &amount, 1);
    totals->estimated_bytes += estimated_bytes;
    if (totals->is_part)
        mt_ledger_heap(ledger, ledger->union_index)->estimated_bytes += estimated_bytes;
    if (account->selected && totals->is_asked)
        replay->sampled.selected_estimated_bytes += estimated_bytes;
}

void mt_sampled_take_checkpoint(struct mt_replay *replay)
{
    struct mt_ledger *ledger = &replay->ledger;
    const struct mt_checkpoint_head *head = &replay->image->checkpoint.head;
    uint32_t index = mt_replay_heap_index(replay, MT_HEAP_MALLOC);
    replay->sampled = (struct mt_sampled){
        .cut_count = replay->plan.moments ? mt_moments_after(replay->plan.moments, head->time_ns) : 0,
        .late_ns = MAX(replay->sampled.late_ns, head->time_ns)};
    mt_sampled_share_intervals(replay);
    mt_union_take_sampling(ledger);
    mt_sampled_take_interval(replay, mt_ledger_heap(ledger, index)->byte_interval);
    ledger->ceiling = (struct mt_ceiling){0};
    ledger->frozen_cut = 0;
    mt_block_table_each(&replay->live, count_block, replay);
}

bool mt_sampled_cut_peak(struct mt_replay *replay, uint32_t heap_index, const struct mt_rss *rss)
{
    struct mt_ledger *ledger = &replay->ledger;
    struct mt_heap_totals *totals = mt_ledger_heap(ledger, heap_index);
    if (!totals->is_capped || totals->byte_interval == 0)
        return false;
    struct mt_ceiling at_peak = {.resident_bytes = rss->resident_bytes - rss->file_bytes};
    for (guint i = 0; i < ledger->accounts->len; i++) {
        const struct mt_account *account = mt_ledger_account(ledger, i);
        const struct mt_heap_totals *own = mt_ledger_heap(ledger, account->heap_index);
        if (own == totals)
            mt_ceiling_count(&at_peak, &account->at_peak, 1);
        else if (mt_heap_is_union(totals->number) && own->is_part && own->is_capped)
            mt_ceiling_count(&at_peak, &mt_ledger_union_peak(ledger, i)->amount, 1);
    }
    mt_ceiling_update(&at_peak);
    /* A peak is never below what is held at the end. */
    double cut_bytes = MIN(mt_ceiling_cut_bytes(&at_peak), totals->peak_bytes - totals->bytes);
    if (cut_bytes <= 0)
        return false;
    totals->peak_cut = cut_bytes / at_peak.estimated_bytes;
    totals->peak_bytes -= cut_bytes;
    return true;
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
    for (guint i = 0; i < whole->len; i++) {
        struct mt_cohort cohort = g_array_index(whole, struct mt_cohort, i);
        uint32_t heap_index = mt_ledger_account(&replay->ledger, cohort.row)->heap_index;
        if (cohort.amount.variance > 0 && mt_ledger_heap(&replay->ledger, heap_index)->is_capped)
            cut_cohort(replay, cohort);
    }
}
