/* condensed.c: a checkpoint says between which of its moments blocks were born and held. The plan's instants
 * fall on those moments, so each sum goes straight to the figures that it belongs in, in any order. */

#include "replay/replay_private.h"

#include <math.h>

struct loaded_account {
    uint32_t context; /* an index */
    uint32_t node;
    uint32_t sampling;
    uint32_t indexes[2]; /* 1 + that in the ledger, or 0: for blocks born outside the window, and inside */
};

/* The timeline of condensed history. A whole heap has a trend of its own; a part of one is known only at the
 * kept moments. */
struct condensed_curve {
    double *changes; /* by moment: in the selected bytes of the plan's heap, since the moment before */
    struct mt_checkpoint_trend trend[MT_TREND_POINTS];
    size_t trend_count;
};

struct checkpoint_loader {
    struct mt_replay *replay;
    const struct mt_checkpoint_moment *moments;
    uint32_t moment_count;
    uint32_t counted;                /* the moments up to the one asked about */
    uint32_t window_from, window_to; /* the range of moments whose allocations the query wants */
    GArray *serials;                 /* uint64_t, by thread */
    GArray *contexts;                /* struct mt_event_context */
    GArray *accounts;                /* struct past_account */
    GArray *peak_moments;            /* uint32_t by heap: 1 + index, or 0 */
    GArray *retained;                /* struct mt_amount by account of the ledger */
    struct condensed_curve curve;
    bool knows_union_peak;
};

/* How many moments come before an instant, or at it. */
static uint32_t moments_until(const struct checkpoint_loader *loader, struct mt_instant instant)
{
    uint32_t count = 0;
    for (uint64_t allocations = 0; count < loader->moment_count && allocations < instant.allocations &&
                                   loader->moments[count].time_ns <= instant.time_ns;)
        allocations = loader->moments[count++].allocations;
    return count;
}

static unsigned plan_moment(const struct checkpoint_loader *loader, uint64_t moment)
{
    const GArray *moments = loader->replay->plan.moments;
    return moments ? mt_moments_after(moments, loader->moments[moment].time_ns) : 0;
}

static bool is_number_in(const GArray *array, uint64_t number, struct mt_cursor *fields)
{
    fields->overrun |= number == 0 || number > array->len;
    return !fields->overrun;
}

static uint32_t peak_moment(const struct checkpoint_loader *loader, uint32_t heap_index)
{
    const GArray *peaks = loader->peak_moments;
    return heap_index < peaks->len ? g_array_index(peaks, uint32_t, heap_index) : 0;
}

static void set_peak(struct checkpoint_loader *loader, uint32_t heap_index, uint32_t moment, double bytes)
{
    struct mt_heap_totals *totals = mt_ledger_heap(&loader->replay->ledger, heap_index);
    if (!moment || bytes <= totals->peak_bytes)
        return;
    totals->peak_bytes = bytes;
    totals->peak_allocation = loader->moments[moment - 1].allocations;
    totals->peak_ns = loader->moments[moment - 1].time_ns;
    g_array_set_size(loader->peak_moments, MAX(loader->peak_moments->len, heap_index + 1));
    g_array_index(loader->peak_moments, uint32_t, heap_index) = moment;
}

static void take_heap(struct checkpoint_loader *loader, struct mt_cursor *fields)
{
    struct mt_checkpoint_heap heap;
    MT_TAKE_NUMBERS(fields, &heap);
    double peak_bytes = mt_real_value(heap.real_peak_bytes, fields);
    double bytes = mt_real_value(heap.real_bytes, fields),
           cpu_ns = mt_real_value(heap.real_unseen_cpu_ns, fields);
    fields->overrun |= heap.peak_moment > loader->moment_count || loader->accounts->len;
    if (fields->overrun)
        return;
    const struct mt_ledger *ledger = &loader->replay->ledger;
    if (mt_heap_is_union(heap.heap)) {
        loader->knows_union_peak |= heap.heap == ledger->union_number;
        if (heap.heap == ledger->union_number)
            set_peak(loader, ledger->union_index, (uint32_t)heap.peak_moment, peak_bytes);
        return;
    }
    uint32_t index = mt_replay_heap_index(loader->replay, heap.heap);
    struct mt_heap_totals *totals = mt_ledger_heap(&loader->replay->ledger, index);
    totals->bytes += bytes;
    totals->unseen_cpu_ns = MAX(totals->unseen_cpu_ns, cpu_ns);
    totals->largest_bytes = MAX(totals->largest_bytes, (double)heap.largest_bytes);
    mt_heap_totals_note_sampling(totals, &(struct mt_sampling){MT_SAMPLER_BYTES, (double)heap.byte_interval});
    mt_heap_totals_note_sampling(totals,
                                 &(struct mt_sampling){MT_SAMPLER_OBJECT, (double)heap.object_interval});
    set_peak(loader, index, (uint32_t)heap.peak_moment, peak_bytes);
}

static void take_thread(struct checkpoint_loader *loader, struct mt_cursor *fields)
{
    struct mt_checkpoint_thread thread;
    MT_TAKE_NUMBERS(fields, &thread);
    fields->overrun |= thread.count == 0 || thread.count > UINT32_MAX;
    uint64_t serial = thread.serial ? thread.serial : UINT64_MAX - loader->serials->len;
    mt_replay_name_thread(loader->replay, serial, thread.tid, mt_take_bytes(fields));
    /* A group of threads that are all listed is not one more thread. The sum wraps round as it should. */
    bool is_empty = fields->at < fields->end && mt_take_number(fields);
    loader->replay->merged_threads += (uint32_t)thread.count - 1 - is_empty;
    loader->replay->lost_tids |= !thread.serial;
    g_array_append_val(loader->serials, serial);
}

static void take_context(struct checkpoint_loader *loader, struct mt_cursor *fields)
{
    struct mt_checkpoint_context stored;
    MT_TAKE_NUMBERS(fields, &stored);
    fields->overrun |= stored.sampler_kind > MT_SAMPLER_OBJECT ||
                       (stored.sampler_kind != MT_SAMPLER_EXACT && !stored.interval);
    if (!is_number_in(loader->serials, stored.thread, fields))
        return;
    struct mt_event_context context = {g_array_index(loader->serials, uint64_t, stored.thread - 1),
                                       stored.sampler_kind, stored.interval, stored.heap, stored.scope};
    g_array_append_val(loader->contexts, context);
}

/* An older checkpoint lacks the union's peak. That of its largest part is the best guess. */
static void guess_union_peak(struct checkpoint_loader *loader)
{
    const struct mt_ledger *ledger = &loader->replay->ledger;
    double sum_of_peaks;
    const struct mt_heap_totals *largest = mt_union_largest_part(ledger, &sum_of_peaks);
    if (largest)
        set_peak(loader, ledger->union_index,
                 peak_moment(loader, (uint32_t)(largest - mt_ledger_heap(ledger, 0))), largest->peak_bytes);
}

static void take_accounts(struct checkpoint_loader *loader, struct mt_cursor *fields)
{
    if (!loader->accounts->len && !loader->knows_union_peak)
        guess_union_peak(loader);
    struct mt_checkpoint_account stored = {0};
    while (mt_checkpoint_take_account(fields, &stored) &&
           is_number_in(loader->contexts, stored.context, fields)) {
        struct loaded_account account = {
            (uint32_t)stored.context - 1, (uint32_t)MIN(stored.node, UINT32_MAX), 0, {0}};
        g_array_append_val(loader->accounts, account);
    }
}

static struct loaded_account *loaded_account(const struct checkpoint_loader *loader, uint64_t number)
{
    return &g_array_index(loader->accounts, struct loaded_account, number - 1);
}

/* Returns the index in the ledger. */
static uint32_t account_for(struct checkpoint_loader *loader, uint64_t number, uint64_t born)
{
    struct mt_replay *replay = loader->replay;
    struct loaded_account *account = loaded_account(loader, number);
    bool in_window = born >= loader->window_from && born < loader->window_to;
    if (!account->indexes[in_window]) {
        struct mt_event_state state = {
            .node = account->node,
            .context = g_array_index(loader->contexts, struct mt_event_context, account->context)};
        replay->in_window = in_window;
        account->indexes[in_window] = mt_replay_account(replay, &state) + 1;
        account->sampling = replay->context.sampling;
    }
    return account->indexes[in_window] - 1;
}

/* `died` is the count of moments for blocks that outlive them all. */
static void hold(struct checkpoint_loader *loader, uint32_t index, uint64_t from, uint64_t died,
                 const struct mt_amount *amount)
{
    struct mt_replay *replay = loader->replay;
    struct mt_account *account = mt_ledger_account(&replay->ledger, index);
    const struct mt_heap_totals *totals = mt_ledger_heap(&replay->ledger, account->heap_index);
    uint32_t peak = peak_moment(loader, account->heap_index);
    uint32_t union_peak = totals->is_part ? peak_moment(loader, replay->ledger.union_index) : 0;
    if (from < peak && peak <= died)
        mt_amount_add(&account->at_peak, amount);
    if (from < union_peak && union_peak <= died)
        mt_amount_add(&mt_ledger_union_peak(&replay->ledger, index)->amount, amount);
    if (died == loader->moment_count)
        mt_amount_add(&account->current, amount);
    if (from < loader->counted && loader->counted <= died && loader->counted < loader->moment_count) {
        g_array_set_size(loader->retained, MAX(loader->retained->len, index + 1));
        mt_amount_add(&g_array_index(loader->retained, struct mt_amount, index), amount);
    }
    if (account->selected && totals->is_asked) {
        loader->curve.changes[from] += amount->bytes;
        loader->curve.changes[died] -= amount->bytes;
    }
}

static void add_to_histogram(struct checkpoint_loader *loader, uint32_t index,
                             const struct mt_checkpoint_sum *sum)
{
    struct mt_replay *replay = loader->replay;
    if (replay->plan.histograms && !(replay->image->checkpoint.head.flags & MT_CHECKPOINT_NO_BUCKETS))
        mt_ledger_add_to_histogram(&replay->ledger, index,
                                   sum->kind == MT_SUM_CPU ? MT_HISTOGRAM_CPU : MT_HISTOGRAM_SIZE,
                                   sum->bucket ? UINT64_C(1) << (sum->bucket - 1) : 0, sum->amount.blocks);
}

static void add_sum(struct checkpoint_loader *loader, const struct mt_checkpoint_sum *sum)
{
    struct mt_replay *replay = loader->replay;
    const struct mt_checkpoint_amount *stored = &sum->amount;
    struct mt_amount amount = {stored->bytes, stored->blocks, stored->seen_bytes, stored->variance,
                               stored->samples};
    uint32_t index = account_for(loader, sum->account, sum->born);
    struct mt_account *account = mt_ledger_account(&replay->ledger, index);
    if (sum->from < sum->died) {
        hold(loader, index, sum->from, sum->died, &amount);
        if (account->selected)
            mt_cohorts_add(&replay->cohorts,
                           &(struct mt_cohort){index, (uint16_t)plan_moment(loader, sum->born),
                                               (uint16_t)plan_moment(loader, sum->from),
                                               (uint16_t)plan_moment(loader, sum->died), amount});
    }
    if (sum->died >= loader->counted || sum->kind == MT_SUM_HELD)
        return;
    if (sum->kind == MT_SUM_CPU)
        mt_ledger_add_cpu(&replay->ledger, index, &amount);
    else
        mt_amount_add(sum->kind == MT_SUM_ALLOCATED ? &account->allocated : &account->temporary, &amount);
    if (sum->kind != MT_SUM_TEMPORARY)
        add_to_histogram(loader, index, sum);
}

static bool is_moment(const struct checkpoint_loader *loader, uint64_t moment, struct mt_cursor *fields)
{
    fields->overrun |= moment >= loader->moment_count;
    return !fields->overrun;
}

static void take_sums(struct checkpoint_loader *loader, struct mt_cursor *fields)
{
    struct mt_checkpoint_sum sum = {0};
    while (mt_checkpoint_take_sum(fields, &sum) && is_number_in(loader->accounts, sum.account, fields) &&
           is_moment(loader, sum.died, fields))
        add_sum(loader, &sum);
}

/* Returns false if the id is in use. */
static bool add_block(struct checkpoint_loader *loader, const struct mt_checkpoint_block *stored)
{
    struct mt_replay *replay = loader->replay;
    uint32_t index = account_for(loader, stored->account, stored->born);
    uint32_t sampling = loaded_account(loader, stored->account)->sampling;
    if (stored->weight > 0)
        sampling = mt_replay_sampling_index(replay, (struct mt_sampling){MT_SAMPLER_OBJECT, stored->weight});
    bool existed;
    struct mt_block *block = mt_block_table_insert(&replay->live, stored->id, &existed);
    if (existed)
        return false;
    *block = (struct mt_block){stored->bytes, plan_moment(loader, stored->from),
                               loader->moments[stored->born].time_ns, index, sampling};
    double bytes = (double)stored->bytes;
    struct mt_amount amount = mt_amount_of(
        bytes, mt_weight_of(&g_array_index(replay->samplings, struct mt_sampling, sampling), stored->bytes));
    hold(loader, index, stored->from, loader->moment_count, &amount);
    return true;
}

static void take_blocks(struct checkpoint_loader *loader, struct mt_cursor *fields)
{
    struct mt_checkpoint_block block = {0};
    while (mt_checkpoint_take_block(fields, &block) &&
           is_number_in(loader->accounts, block.account, fields) && is_moment(loader, block.from, fields))
        fields->overrun |= !add_block(loader, &block);
}

static void take_awaited(struct checkpoint_loader *loader, struct mt_cursor *fields)
{
    struct mt_checkpoint_awaited awaited;
    MT_TAKE_NUMBERS(fields, &awaited);
    fields->overrun |=
        awaited.ending > MT_END_TEMPORARY || !mt_replay_add_placeholder(loader->replay, &awaited);
}

static void take_trend(struct checkpoint_loader *loader, struct mt_cursor *fields)
{
    struct condensed_curve *stored = &loader->curve;
    if (stored->trend_count < MT_TREND_POINTS)
        mt_checkpoint_take_trend(fields, &stored->trend[stored->trend_count]);
    stored->trend_count = MIN(stored->trend_count + 1, MT_TREND_POINTS);
}

static void draw(struct mt_curve *curve, uint64_t time_ns, double most_bytes, double last_bytes)
{
    mt_curve_step(curve, most_bytes - curve->open.last);
    mt_curve_step(curve, last_bytes - curve->open.last);
    mt_curve_draw(curve, time_ns, time_ns, time_ns);
}

static void draw_history(const struct condensed_curve *stored, struct mt_replay *replay, double limit_bytes)
{
    const struct mt_checkpoint_reader *checkpoint = &replay->image->checkpoint;
    struct mt_curve *curve = &replay->curve;
    unsigned heap = mt_plan_trend_heap(&replay->plan);
    const struct mt_checkpoint_trend *point = stored->trend, *end = point + stored->trend_count;
    double bytes = 0;
    for (guint i = 0; i < checkpoint->moments->len; i++) {
        uint64_t time_ns = g_array_index(checkpoint->moments, struct mt_checkpoint_moment, i).time_ns;
        for (; point < end && point->time_ns <= time_ns; point++) {
            if (heap < MT_TREND_HEAPS)
                draw(curve, point->time_ns, fmin((double)point->most_bytes[heap], limit_bytes),
                     fmin((double)point->last_bytes[heap], limit_bytes));
            else
                draw(curve, point->time_ns, fmin(bytes, limit_bytes), fmin(bytes, limit_bytes));
            curve->rss_bytes = (double)point->resident_bytes;
        }
        bytes += stored->changes[i];
        draw(curve, time_ns, fmin(bytes, limit_bytes), fmin(bytes, limit_bytes));
    }
    mt_curve_draw(curve, checkpoint->head.time_ns, checkpoint->head.time_ns, checkpoint->head.time_ns);
}

static bool take_record(uint8_t kind, struct mt_cursor *fields, void *context)
{
    static void (*const takers[UINT8_MAX + 1])(struct checkpoint_loader *, struct mt_cursor *) = {
        [MT_RECORD_CHECKPOINT_HEAP] = take_heap,         [MT_RECORD_CHECKPOINT_TREND] = take_trend,
        [MT_RECORD_CHECKPOINT_THREAD] = take_thread,     [MT_RECORD_CHECKPOINT_CONTEXT] = take_context,
        [MT_RECORD_CHECKPOINT_ACCOUNTS] = take_accounts, [MT_RECORD_CHECKPOINT_SUMS] = take_sums,
        [MT_RECORD_CHECKPOINT_BLOCKS] = take_blocks,     [MT_RECORD_CHECKPOINT_AWAITED] = take_awaited,
    };
    struct checkpoint_loader *loader = context;
    struct mt_replay *replay = loader->replay;
    if (takers[kind])
        takers[kind](loader, fields);
    else
        fields->overrun |= !mt_scan_results_take(&replay->scan_results, kind, *fields);
    replay->loader_bytes = loader->accounts->len * sizeof(struct loaded_account) +
                           loader->contexts->len * sizeof(struct mt_event_context) +
                           loader->serials->len * sizeof(uint64_t);
    mt_replay_check_memory(replay);
    return replay->stop_reason == MT_STOP_NONE;
}

static void reset_figures(struct mt_replay *replay)
{
    struct mt_ledger *ledger = &replay->ledger;
    mt_block_table_clear(&replay->live);
    replay->live.pages.low_load = true;
    mt_scan_results_clear(&replay->scan_results);
    mt_cohorts_clear(&replay->cohorts);
    replay->merged_threads = 0;
    g_array_set_size(ledger->cpu, 0);
    g_array_set_size(ledger->buckets, 0);
    mt_pair_map_clear(&ledger->bucket_indexes);
    for (guint i = 0; i < ledger->heaps->len; i++) {
        struct mt_heap_totals *totals = mt_ledger_heap(ledger, i);
        totals->bytes = totals->estimated_bytes = totals->peak_bytes = totals->peak_cut = 0;
    }
    for (guint i = 0; i < ledger->accounts->len; i++) {
        struct mt_account *account = mt_ledger_account(ledger, i);
        account->current = account->allocated = account->at_peak = account->temporary = (struct mt_amount){0};
        if (ledger->union_peaks)
            mt_ledger_union_peak(ledger, i)->amount = (struct mt_amount){0};
    }
}

static struct mt_rss rss_at(const struct mt_checkpoint_moment *moment)
{
    return (struct mt_rss){
        .time_ns = MIN(moment->rss.time_ns, moment->time_ns),
        .resident_bytes = (double)moment->rss.resident_bytes,
        .file_bytes = (double)moment->rss.file_bytes,
        .tracer_bytes = (double)moment->rss.tracer_bytes,
        .malloc_bytes = (double)moment->rss.heap_bytes[MT_TREND_MALLOC],
        .mmap_bytes = (double)moment->rss.heap_bytes[MT_TREND_MMAP],
        .python_bytes = (double)moment->rss.heap_bytes[MT_TREND_PYTHON],
        .ruby_bytes = (double)moment->rss.heap_bytes[MT_TREND_RUBY],
    };
}

/* A checkpoint has the sample before its peak. It does not know how full a pool was then. */
static void restore_peak_rss(const struct checkpoint_loader *loader)
{
    struct mt_replay *replay = loader->replay;
    uint32_t peak = peak_moment(loader, replay->heap_index);
    if (!peak)
        return;
    const struct mt_checkpoint_moment *moment = &loader->moments[peak - 1];
    struct mt_rss_reading reading = {rss_at(moment), 0, moment->allocations};
    unsigned asked = mt_heaps_number(replay->plan.heap);
    for (unsigned trend = 0; trend < MT_TREND_ALL; trend++)
        if (mt_trend_heap_number(trend) == asked || mt_heap_is_part(mt_trend_heap_number(trend), asked))
            reading.heap_bytes += (double)moment->rss.heap_bytes[trend];
    replay->peak_reading = replay->last_reading = reading;
}

static void restore_clock(const struct checkpoint_loader *loader)
{
    struct mt_replay *replay = loader->replay;
    const struct mt_checkpoint_head *head = &replay->image->checkpoint.head;
    replay->now_ns = replay->condensed_ns = head->time_ns;
    replay->allocations = head->allocations;
    replay->paused = head->flags & MT_CHECKPOINT_PAUSED;
    replay->paused_ns = head->paused_ns;
    replay->peak_step = 0;
    replay->moment = replay->plan.moments ? mt_moments_after(replay->plan.moments, head->time_ns) : 0;
    struct mt_checkpoint_moment at =
        loader->counted ? loader->moments[loader->counted - 1] : (struct mt_checkpoint_moment){0};
    replay->rss = rss_at(&at);
    if (loader->counted < loader->moment_count) {
        replay->past_at = true;
        replay->at_ns = at.time_ns;
        g_clear_pointer(&replay->ledger.retained, g_array_unref);
        replay->ledger.retained = g_array_ref(loader->retained);
    }
    mt_replay_pass_instants(replay);
}

/* Returns the most that the timeline may show. */
static double cut_peaks(const struct checkpoint_loader *loader)
{
    struct mt_replay *replay = loader->replay;
    double limit_bytes = INFINITY;
    for (guint i = 0; i < replay->ledger.heaps->len; i++) {
        uint32_t peak = peak_moment(loader, i);
        struct mt_rss rss = peak ? rss_at(&loader->moments[peak - 1]) : (struct mt_rss){0};
        if (mt_sampled_cut_peak(replay, i, &rss) && i == replay->heap_index)
            limit_bytes = mt_ledger_heap(&replay->ledger, i)->peak_bytes;
    }
    return limit_bytes;
}

static void finish(const struct checkpoint_loader *loader)
{
    struct mt_ledger *ledger = &loader->replay->ledger;
    for (guint i = 0; i < ledger->accounts->len; i++) {
        struct mt_account *account = mt_ledger_account(ledger, i);
        account->peak_allocation = mt_ledger_heap(ledger, account->heap_index)->peak_allocation;
    }
    if (ledger->union_number)
        mt_union_take_checkpoint(loader->replay, loader->knows_union_peak);
    mt_sampled_take_checkpoint(loader->replay);
    draw_history(&loader->curve, loader->replay, cut_peaks(loader));
    restore_peak_rss(loader);
    restore_clock(loader);
}

void mt_replay_condensed(struct mt_replay *replay)
{
    const struct mt_checkpoint_reader *checkpoint = &replay->image->checkpoint;
    if (!mt_event_reader_skip_condensed(&replay->events))
        return;
    g_autoptr(GArray) serials = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) contexts = g_array_new(FALSE, FALSE, sizeof(struct mt_event_context));
    g_autoptr(GArray) accounts = g_array_new(FALSE, FALSE, sizeof(struct loaded_account));
    g_autoptr(GArray) peak_moments = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GArray) retained = g_array_new(FALSE, TRUE, sizeof(struct mt_amount));
    g_autofree double *changes = g_new0(double, checkpoint->moments->len + 1);
    struct checkpoint_loader loader = {replay,
                                       (const struct mt_checkpoint_moment *)checkpoint->moments->data,
                                       checkpoint->moments->len,
                                       .serials = serials,
                                       .contexts = contexts,
                                       .accounts = accounts,
                                       .peak_moments = peak_moments,
                                       .retained = retained,
                                       .curve.changes = changes};
    loader.counted = moments_until(&loader, replay->plan.at);
    loader.window_from = moments_until(&loader, replay->plan.since);
    loader.window_to = moments_until(&loader, replay->plan.until);
    reset_figures(replay);
    replay->stop_reason = MT_STOP_NONE;
    if (checkpoint->broken ||
        mt_checkpoint_reader_read(checkpoint, &replay->trace->file, take_record, &loader) < 0)
        replay->stop_reason = MT_STOP_NO_CHECKPOINT;
    replay->loader_bytes = 0;
    /* Figures from only a part of a checkpoint would be wrong, so none are kept. */
    if (replay->stop_reason == MT_STOP_NONE)
        finish(&loader);
    else
        reset_figures(replay);
}
