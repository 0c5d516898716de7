#include "tracer/condense/accumulator.h"

#include "tracer/state/tracer.h"

/* The oldest are three times as far apart as the newest. */
uint64_t mt_accumulator_spacing_ns(const struct mt_accumulator *accumulator, uint64_t time_ns)
{
    uint64_t duration_ns = accumulator->horizon_ns - accumulator->start_ns;
    uint64_t age_ns = accumulator->horizon_ns - MT_MIN(time_ns, accumulator->horizon_ns);
    return accumulator->moments_wanted ? (duration_ns / 2 + age_ns) / accumulator->moments_wanted
                                       : MT_MAX_TIME_NS;
}

static uint64_t whole_bytes(double bytes)
{
    return bytes < 0x1p63 ? (uint64_t)MT_MAX(bytes + 0.5, 0) : INT64_MAX;
}

/* Merges each point into the next one that is far enough from the last that is kept. */
static void halve_trend(struct mt_checkpoint_state *checkpoint, uint64_t width_ns)
{
    size_t kept = 1;
    for (size_t i = 1; i < checkpoint->trend_count; i++) {
        const struct mt_checkpoint_trend *point = &checkpoint->trend[i];
        if (i + 1 == checkpoint->trend_count ||
            point->time_ns - checkpoint->trend[kept - 1].time_ns >= width_ns) {
            checkpoint->trend[kept++] = *point;
            continue;
        }
        for (int heap = 0; heap < MT_TREND_HEAPS; heap++)
            checkpoint->trend[i + 1].most_bytes[heap] =
                MT_MAX(checkpoint->trend[i + 1].most_bytes[heap], point->most_bytes[heap]);
    }
    checkpoint->trend_count = kept;
}

static uint64_t trend_width_ns(const struct mt_accumulator *accumulator)
{
    return (accumulator->horizon_ns - accumulator->start_ns) / (MT_TREND_POINTS * 3 / 4) + 1;
}

static void add_trend_point(struct mt_accumulator *accumulator)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    for (uint64_t width_ns = trend_width_ns(accumulator); checkpoint->trend_count == MT_TREND_POINTS;
         width_ns *= 2)
        halve_trend(checkpoint, width_ns);
    struct mt_checkpoint_trend *point = &checkpoint->trend[checkpoint->trend_count++];
    *point = (struct mt_checkpoint_trend){.time_ns = checkpoint->head.time_ns,
                                          .resident_bytes = checkpoint->rss.resident_bytes};
    mt_checkpoint_state_sum_heaps(checkpoint);
    for (uint32_t i = 0; i < MT_TREND_HEAPS; i++) {
        struct mt_kept_heap *heap = MT_KEPT(checkpoint, heap, i + 1);
        point->last_bytes[i] = whole_bytes(heap->bytes);
        point->most_bytes[i] = whole_bytes(MT_MAX(heap->trend_most_bytes, heap->bytes));
        heap->trend_most_bytes = 0;
    }
}

/* Whether there is a mark from the present time up to, but not at, this one. */
static bool pass_marks(struct mt_accumulator *accumulator, uint64_t time_ns)
{
    uint32_t before = accumulator->marks_passed;
    while (accumulator->marks_passed < accumulator->marks.count &&
           *(uint64_t *)mt_table_row(&accumulator->marks, accumulator->marks_passed + 1) < time_ns)
        accumulator->marks_passed++;
    return accumulator->marks_passed > before;
}

static void on_time(struct mt_accumulator *accumulator, uint64_t time_ns, bool is_last)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    struct mt_checkpoint_head *head = &checkpoint->head;
    const struct mt_checkpoint_moment *last = &MT_KEPT(checkpoint, moment, checkpoint->moments.count)->facts;
    /* The start counts as a mark, for questions about the time before it. */
    bool is_mark = pass_marks(accumulator, time_ns) || checkpoint->moments.count == 0;
    if (is_mark || is_last ||
        time_ns - last->time_ns - last->quiet_ns >= mt_accumulator_spacing_ns(accumulator, time_ns)) {
        mt_block_steps_flush(accumulator);
        struct mt_checkpoint_moment moment = {head->time_ns, time_ns - head->time_ns, head->allocations,
                                              is_mark, checkpoint->rss};
        mt_checkpoint_state_add_moment(checkpoint, &moment, checkpoint->step);
    }
    uint64_t drawn_ns = checkpoint->trend_count ? checkpoint->trend[checkpoint->trend_count - 1].time_ns : 0;
    if (is_last || !checkpoint->trend_count || time_ns - drawn_ns >= trend_width_ns(accumulator))
        add_trend_point(accumulator);
    uint64_t started_ns = MT_MAX(head->time_ns, accumulator->start_ns);
    if ((head->flags & MT_CHECKPOINT_PAUSED) && time_ns > started_ns)
        head->paused_ns += time_ns - started_ns;
    head->time_ns = time_ns;
}

static void on_thread(struct mt_accumulator *accumulator, struct mt_source *source,
                      const struct mt_event *event)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    accumulator->context_row = 0; /* a new name may mean another group */
    source->position.thread = source->decoder.state.context.thread;
    uint32_t row = mt_checkpoint_state_thread(checkpoint, source->position.thread);
    struct mt_kept_thread *thread = MT_KEPT(checkpoint, thread, row);
    thread->tid = event->thread.tid;
    mt_checkpoint_state_name_thread(thread->name, event->thread.name);
}

static void on_rss(struct mt_accumulator *accumulator, const struct mt_event *event)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    /* A peak in the batch goes with the sample before this one. */
    mt_block_steps_flush(accumulator);
    checkpoint->rss = (struct mt_checkpoint_rss){checkpoint->head.time_ns,
                                                 event->rss.resident_bytes,
                                                 event->rss.file_bytes,
                                                 event->rss.tracer_bytes,
                                                 {0}};
    for (uint32_t i = 0; i < MT_TREND_ALL; i++)
        checkpoint->rss.heap_bytes[i] = whole_bytes(MT_KEPT(checkpoint, heap, i + 1)->bytes);
}

static void on_other(struct mt_accumulator *accumulator, enum mt_event_kind kind,
                     const struct mt_event *event)
{
    struct mt_checkpoint_state *checkpoint = accumulator->checkpoint;
    struct mt_source *source = (struct mt_source *)accumulator->merge->queue[0];
    const struct mt_event_context *context = &source->decoder.state.context;
    if (kind == MT_EVENT_THREAD)
        on_thread(accumulator, source, event);
    else if (kind == MT_EVENT_SAMPLER && mt_tracer.config.mode != MT_MODE_CUSTOM)
        mt_block_steps_note_sampler(MT_KEPT(checkpoint, heap, MT_TREND_MALLOC + 1), context->sampler_kind,
                                    context->interval);
    else if (kind == MT_EVENT_RSS)
        on_rss(accumulator, event);
    else if (kind == MT_EVENT_PAUSE)
        checkpoint->head.flags = (checkpoint->head.flags & ~(uint64_t)MT_CHECKPOINT_PAUSED) |
                                 (event->stopped ? MT_CHECKPOINT_PAUSED : 0);
    else if (kind == MT_EVENT_OTHER)
        mt_checkpoint_state_carry(checkpoint, event->other.kind, event->other.fields);
}

enum mt_accumulator_outcome mt_accumulator_run(struct mt_accumulator *accumulator, uint64_t events, bool stop)
{
    struct mt_event event;
    while (events) {
        enum mt_event_kind kind = mt_block_steps_run(accumulator, &event, &events);
        if (kind == MT_EVENT_BROKEN)
            return MT_ACCUMULATOR_BROKEN;
        if (kind == MT_EVENT_TIME || kind == MT_EVENT_END) {
            uint64_t time_ns = accumulator->merge->time_ns + (kind == MT_EVENT_END);
            bool is_last = stop || kind == MT_EVENT_END || time_ns >= accumulator->horizon_ns;
            /* Beyond the horizon there may be marks and events that were not found. */
            on_time(
                accumulator,
                MT_MAX(MT_MIN(time_ns, accumulator->horizon_ns), accumulator->checkpoint->head.time_ns + 1),
                is_last);
            if (is_last)
                return MT_ACCUMULATOR_AT_MOMENT;
        } else if (kind != MT_EVENT_STATE) {
            on_other(accumulator, kind, &event);
        }
    }
    mt_block_steps_flush(accumulator);
    return MT_ACCUMULATOR_MORE;
}
