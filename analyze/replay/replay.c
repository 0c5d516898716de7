#include "replay/replay.h"

#include "replay/replay_private.h"

enum {
    TICK_NS = 4000000, /* of the commonest kernel configuration; it only shapes the timeline */
    MEMORY_BASE_BYTES = 64 << 20,
    /* A loop that allocates compresses to a few bytes for thousands of live blocks. */
    MEMORY_PER_FILE_BYTE = 16384,
};

uint64_t mt_replay_memory_budget(const struct mt_trace *trace)
{
    return mt_trace_budget(trace, MEMORY_BASE_BYTES, MEMORY_PER_FILE_BYTE);
}

void mt_replay_check_memory(struct mt_replay *replay)
{
    size_t slots = replay->heap_indexes.capacity + replay->groups.capacity +
                   replay->sampling_indexes.capacity + replay->thread_indexes.capacity;
    uint64_t bytes = mt_block_table_memory_bytes(&replay->live) + mt_ledger_memory_bytes(&replay->ledger) +
                     slots * sizeof(struct mt_map_slot) +
                     mt_scan_results_memory_bytes(&replay->scan_results) +
                     mt_pair_map_memory_bytes(&replay->accounts) +
                     replay->cohorts.indexes.count * sizeof(struct mt_cohort) + replay->loader_bytes;
    if (bytes > mt_replay_memory_budget(replay->trace))
        replay->stop_reason = MT_STOP_TOO_LARGE;
}

static void on_read(uint64_t raw_bytes, void *context)
{
    struct mt_replay *replay = context;
    mt_replay_check_memory(replay);
    if (replay->plan.on_read)
        replay->plan.on_read(raw_bytes, replay->plan.read_context);
}

static bool is_past(struct mt_replay *replay, struct mt_instant instant)
{
    if (replay->now_ns > instant.time_ns || replay->allocations >= instant.allocations)
        return true;
    replay->next_instant = MIN(replay->next_instant, instant.allocations);
    return false;
}

void mt_replay_pass_instants(struct mt_replay *replay)
{
    replay->next_instant = UINT64_MAX;
    bool past_since = is_past(replay, replay->plan.since), past_until = is_past(replay, replay->plan.until);
    replay->in_window = past_since && !past_until;
    if (!replay->past_at && is_past(replay, replay->plan.at)) {
        replay->past_at = true;
        replay->at_ns = MIN(replay->now_ns, replay->plan.at.time_ns);
        mt_ledger_freeze(&replay->ledger);
    }
}

static struct mt_heap_totals *built_in_totals(struct mt_replay *replay, uint64_t heap)
{
    const char *name = mt_heaps_name(replay->plan.heaps, heap, NULL);
    uint32_t index = mt_ledger_heap_index(&replay->ledger, name);
    return mt_ledger_heap(&replay->ledger, index);
}

/* A heap is sampled even if no sample was ever taken. */
static void note_sampling(struct mt_replay *replay, uint64_t kind, uint64_t interval)
{
    struct mt_sampling sampling = {(enum mt_sampler_kind)kind, (double)interval};
    if (replay->image->mode != MT_MODE_CUSTOM)
        mt_heap_totals_note_sampling(built_in_totals(replay, MT_HEAP_MALLOC), &sampling);
    /* That every call is recorded again shows only at the next allocation: mappings are always exact. */
    replay->context.known = false;
    if (kind == MT_SAMPLER_BYTES)
        mt_sampled_take_interval(replay, sampling.interval);
}

void mt_replay_init(struct mt_replay *replay, const struct mt_plan *plan, struct mt_trace *trace,
                    const struct mt_image *image)
{
    *replay = (struct mt_replay){
        .plan = *plan,
        .trace = trace,
        .image = image,
        .live.pages.low_load = true,
        .accounts.others.low_load = true,
        .samplings = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct mt_sampling)), 1),
        .threads = g_array_new(FALSE, FALSE, sizeof(struct mt_replay_thread)),
        .weights.entries = g_new0(struct mt_cached_weight, 1),
        .sampled.late_ns =
            g_array_index(plan->timeline, struct mt_point, plan->timeline->len - 1).time_ns / 2,
        .pruned = plan->pruner ? g_array_new(FALSE, TRUE, sizeof(struct mt_pruned_stack)) : NULL,
        .paused = image->options & MT_OPTION_PAUSED,
    };
    mt_event_reader_init(&replay->events, trace, image);
    replay->events.on_read = on_read;
    replay->events.read_context = replay;
    mt_ledger_init(&replay->ledger, plan->heap, plan->union_name);
    replay->heap_index = mt_ledger_heap_index(&replay->ledger, plan->heap);
    mt_curve_init(&replay->curve, plan->timeline);
    if (image->mode == MT_MODE_BYTES || image->mode == MT_MODE_OBJECT)
        note_sampling(replay, image->mode == MT_MODE_BYTES ? MT_SAMPLER_BYTES : MT_SAMPLER_OBJECT,
                      image->interval);
    mt_replay_pass_instants(replay);
}

void mt_replay_clear(struct mt_replay *replay)
{
    mt_event_reader_clear(&replay->events);
    mt_block_table_clear(&replay->live);
    mt_ledger_clear(&replay->ledger);
    mt_map_clear(&replay->heap_indexes);
    mt_map_clear(&replay->groups);
    mt_pair_map_clear(&replay->accounts);
    mt_pair_map_clear(&replay->shared_accounts);
    mt_pair_map_clear(&replay->pruned_numbers);
    g_clear_pointer(&replay->pruned, g_array_unref);
    mt_map_clear(&replay->sampling_indexes);
    mt_map_clear(&replay->thread_indexes);
    g_array_unref(replay->samplings);
    g_free(replay->weights.entries);
    g_array_unref(replay->threads);
    mt_cohorts_clear(&replay->cohorts);
    mt_scan_results_clear(&replay->scan_results);
}

/* The latest that the events of this tick can have happened. */
static uint64_t tick_end_ns(struct mt_replay *replay, uint64_t next_ns)
{
    const GArray *marks = replay->trace->marks;
    uint64_t end_ns = MIN(next_ns, replay->now_ns + TICK_NS);
    for (; replay->next_mark < marks->len; replay->next_mark++) {
        uint64_t mark_ns = g_array_index(marks, struct mt_trace_mark, replay->next_mark).time_ns;
        if (mark_ns >= replay->now_ns)
            return MIN(end_ns, mark_ns);
    }
    return end_ns;
}

static void end_tick(struct mt_replay *replay, uint64_t next_ns)
{
    uint64_t from_ns = replay->now_ns, to_ns = tick_end_ns(replay, next_ns);
    if (replay->peak_step)
        mt_ledger_heap(&replay->ledger, replay->heap_index)->peak_ns +=
            (to_ns - from_ns) * (replay->peak_step - 1) / replay->curve.steps;
    replay->peak_step = 0;
    mt_curve_draw(&replay->curve, from_ns, to_ns, next_ns);
    uint64_t started_ns = MAX(from_ns, replay->image->start_ns);
    if (replay->paused && next_ns > started_ns)
        replay->paused_ns += next_ns - started_ns;
}

static void on_time(struct mt_replay *replay, uint64_t time_ns)
{
    end_tick(replay, time_ns);
    replay->now_ns = time_ns;
    mt_replay_pass_instants(replay);
    const GArray *moments = replay->plan.moments;
    if (moments && g_array_index(moments, struct mt_moment, replay->moment).time_ns < time_ns)
        replay->moment = mt_moments_after(moments, time_ns);
    mt_sampled_take_time(replay);
}

void mt_replay_name_thread(struct mt_replay *replay, uint64_t serial, uint64_t tid, struct mt_cursor name)
{
    uint64_t *index = mt_map_claim(&replay->thread_indexes, serial);
    if (!*index)
        *index = g_array_set_size(replay->threads, replay->threads->len + 1)->len;
    struct mt_replay_thread *thread = &g_array_index(replay->threads, struct mt_replay_thread, *index - 1);
    *thread = (struct mt_replay_thread){.serial = serial, .tid = tid};
    memcpy(thread->name, name.at, MIN((size_t)(name.end - name.at), sizeof thread->name - 1));
}

static double held_in(const struct mt_replay *replay, unsigned heap)
{
    const struct mt_heap_totals *totals = mt_ledger_built_in(&replay->ledger, heap);
    return totals ? MAX(mt_ledger_held_bytes(&replay->ledger, totals), 0) : 0;
}

void mt_replay_split_rss(const struct mt_replay *replay, struct mt_rss *rss)
{
    rss->malloc_bytes = held_in(replay, MT_HEAP_MALLOC);
    rss->mmap_bytes = held_in(replay, MT_HEAP_MMAP);
    rss->python_bytes = replay->plan.heaps->joins_arenas ? 0 : held_in(replay, MT_HEAP_PYTHON);
    rss->ruby_bytes = held_in(replay, MT_HEAP_RUBY);
}

static void on_rss(struct mt_replay *replay, const struct mt_event *event)
{
    mt_sampled_take_rss(replay, event);
    if (!event->rss.resident_bytes)
        return;
    replay->curve.rss_bytes = (double)event->rss.resident_bytes;
    struct mt_rss rss = {
        .time_ns = replay->now_ns,
        .resident_bytes = (double)event->rss.resident_bytes,
        .file_bytes = (double)event->rss.file_bytes,
        .tracer_bytes = (double)event->rss.tracer_bytes,
    };
    mt_replay_split_rss(replay, &rss);
    if (!replay->past_at)
        replay->rss = rss;
    const struct mt_heap_totals *totals = mt_ledger_heap(&replay->ledger, replay->heap_index);
    struct mt_rss_reading before = replay->last_reading,
                          now = {rss, mt_ledger_held_bytes(&replay->ledger, totals), totals->peak_allocation};
    if (now.peak_allocation != before.peak_allocation)
        replay->peak_reading = before.heap_bytes > MAX(now.heap_bytes, 0) ? before : now;
    replay->last_reading = now;
}

struct mt_rss mt_replay_peak_rss(const struct mt_replay *replay)
{
    const struct mt_heap_totals *totals = mt_ledger_heap(&replay->ledger, replay->heap_index);
    bool has_later =
        totals->peak_bytes > 0 && replay->last_reading.peak_allocation == totals->peak_allocation;
    struct mt_rss_reading reading = has_later ? replay->peak_reading : replay->last_reading;
    reading.rss.share_of_peak = totals->peak_bytes > 0 ? reading.heap_bytes / totals->peak_bytes : 0;
    return reading.rss;
}

static void apply(struct mt_replay *replay, enum mt_event_kind kind, const struct mt_event *event)
{
    const struct mt_merge *merge = &replay->events.merge;
    const struct mt_event_context *context = &mt_merge_stream(merge)->state.context;
    if (kind == MT_EVENT_TIME)
        on_time(replay, merge->time_ns);
    else if (kind == MT_EVENT_THREAD)
        mt_replay_name_thread(replay, context->thread, event->thread.tid, event->thread.name);
    else if (kind == MT_EVENT_SAMPLER)
        note_sampling(replay, context->sampler_kind, context->interval);
    else if (kind == MT_EVENT_RSS)
        on_rss(replay, event);
    else if (kind == MT_EVENT_PAUSE)
        replay->paused = event->stopped;
    else if (kind == MT_EVENT_BROKEN ||
             (kind == MT_EVENT_OTHER &&
              !mt_scan_results_take(&replay->scan_results, event->other.kind, event->other.fields)))
        replay->stop_reason = MT_STOP_BROKEN;
}

static void read_events(struct mt_replay *replay)
{
    mt_replay_condensed(replay);
    mt_event_reader_resume(&replay->events);
    struct mt_merge *merge = &replay->events.merge;
    uint64_t cut_ns = replay->image->cut_ns ? replay->image->cut_ns : UINT64_MAX;
    struct mt_event event = {0};
    for (enum mt_event_kind kind = mt_event_reader_catch_up(&replay->events);
         replay->stop_reason == MT_STOP_NONE && kind != MT_EVENT_END;
         kind = mt_replay_block_events(replay, &event)) {
        if (kind == MT_EVENT_TIME && merge->time_ns >= cut_ns) {
            merge->time_ns = replay->now_ns;
            break;
        }
        apply(replay, kind, &event);
    }
}

void mt_replay_advance(struct mt_replay *replay)
{
    if (replay->image->group)
        mt_replay_merged(replay);
    else
        read_events(replay);
    mt_sampled_share_intervals(replay);
    mt_union_take_sampling(&replay->ledger);
}

void mt_replay_finish(struct mt_replay *replay)
{
    if (replay->image->group)
        return;
    end_tick(replay, MAX(replay->image->end_ns, replay->now_ns));
    mt_curve_finish(&replay->curve, replay->plan.gone_at_end);
    mt_replay_finish_blocks(replay);
    mt_sampled_finish(replay);
}
