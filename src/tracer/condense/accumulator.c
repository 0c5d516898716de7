#include "tracer/condense/digest.h"

#include "tracer/condense/steps.h"
#include "tracer/tracer.h"

enum { MOST_KEPT_MOMENTS = 1 << 20 };

/* The oldest are three times as far apart as the newest. */
uint64_t mt_digest_spacing_ns(const struct mt_digest *digest, uint64_t time_ns)
{
    uint64_t duration_ns = digest->horizon_ns - digest->start_ns;
    uint64_t age_ns = digest->horizon_ns - MT_MIN(time_ns, digest->horizon_ns);
    return digest->moments_wanted ? (duration_ns / 2 + age_ns) / digest->moments_wanted : MT_MAX_TIME_NS;
}

static uint64_t whole_bytes(double bytes)
{
    return bytes < 0x1p63 ? (uint64_t)MT_MAX(bytes + 0.5, 0) : INT64_MAX;
}

/* Merges each point into the next one that is far enough from the last that is kept. */
static void halve_trend(struct mt_past *past, uint64_t width_ns)
{
    size_t kept = 1;
    for (size_t i = 1; i < past->trend_count; i++) {
        const struct mt_past_trend *point = &past->trend[i];
        if (i + 1 == past->trend_count || point->time_ns - past->trend[kept - 1].time_ns >= width_ns) {
            past->trend[kept++] = *point;
            continue;
        }
        for (int heap = 0; heap < MT_TREND_HEAPS; heap++)
            past->trend[i + 1].most_bytes[heap] =
                MT_MAX(past->trend[i + 1].most_bytes[heap], point->most_bytes[heap]);
    }
    past->trend_count = kept;
}

static uint64_t trend_width_ns(const struct mt_digest *digest)
{
    return (digest->horizon_ns - digest->start_ns) / (MT_TREND_POINTS * 3 / 4) + 1;
}

static void add_trend_point(struct mt_digest *digest)
{
    struct mt_past *past = digest->past;
    for (uint64_t width_ns = trend_width_ns(digest); past->trend_count == MT_TREND_POINTS; width_ns *= 2)
        halve_trend(past, width_ns);
    struct mt_past_trend *point = &past->trend[past->trend_count++];
    *point =
        (struct mt_past_trend){.time_ns = past->head.time_ns, .resident_bytes = past->rss.resident_bytes};
    for (uint32_t i = 0; i < MT_TREND_HEAPS; i++) {
        struct mt_kept_heap *heap = MT_KEPT(past, heap, i + 1);
        point->last_bytes[i] = whole_bytes(heap->bytes);
        point->most_bytes[i] = whole_bytes(MT_MAX(heap->trend_most_bytes, heap->bytes));
        heap->trend_most_bytes = 0;
    }
}

/* Whether there is a mark from the present time up to, but not at, this one. */
static bool pass_marks(struct mt_digest *digest, uint64_t time_ns)
{
    uint32_t before = digest->marks_passed;
    while (digest->marks_passed < digest->marks.count &&
           *(uint64_t *)mt_table_row(&digest->marks, digest->marks_passed + 1) < time_ns)
        digest->marks_passed++;
    return digest->marks_passed > before && digest->past->moments.count < MOST_KEPT_MOMENTS;
}

static void on_time(struct mt_digest *digest, uint64_t time_ns, bool is_last)
{
    struct mt_past *past = digest->past;
    struct mt_past_head *head = &past->head;
    const struct mt_past_moment *last = &MT_KEPT(past, moment, past->moments.count)->facts;
    /* The start counts as a mark, for questions about the time before it. */
    bool is_mark = pass_marks(digest, time_ns) || past->moments.count == 0;
    if (is_mark || is_last ||
        time_ns - last->time_ns - last->quiet_ns >= mt_digest_spacing_ns(digest, time_ns)) {
        mt_steps_flush(digest);
        struct mt_past_moment moment = {head->time_ns, time_ns - head->time_ns, head->allocations, is_mark,
                                        past->rss};
        mt_past_add_moment(past, &moment, past->step);
    }
    uint64_t drawn_ns = past->trend_count ? past->trend[past->trend_count - 1].time_ns : 0;
    if (is_last || !past->trend_count || time_ns - drawn_ns >= trend_width_ns(digest))
        add_trend_point(digest);
    uint64_t started_ns = MT_MAX(head->time_ns, digest->start_ns);
    if ((head->flags & MT_PAST_PAUSED) && time_ns > started_ns)
        head->paused_ns += time_ns - started_ns;
    head->time_ns = time_ns;
}

static void on_thread(struct mt_past *past, struct mt_source *source, const struct mt_event *event)
{
    source->position.thread = source->decoder.state.context.thread;
    uint32_t row = mt_past_thread(past, source->position.thread);
    struct mt_kept_thread *thread = MT_KEPT(past, thread, row);
    thread->tid = event->thread.tid;
    mt_past_name_thread(thread->name, event->thread.name);
}

static void on_rss(struct mt_digest *digest, const struct mt_event *event)
{
    struct mt_past *past = digest->past;
    /* A peak in the batch goes with the sample before this one. */
    mt_steps_flush(digest);
    past->rss = (struct mt_past_rss){
        past->head.time_ns, event->rss.resident_bytes, event->rss.file_bytes, event->rss.tracer_bytes, {0}};
    for (uint32_t i = 0; i < MT_TREND_HEAPS; i++)
        past->rss.heap_bytes[i] = whole_bytes(MT_KEPT(past, heap, i + 1)->bytes);
}

static void on_other(struct mt_digest *digest, enum mt_event_kind kind, const struct mt_event *event)
{
    struct mt_past *past = digest->past;
    struct mt_source *source = (struct mt_source *)digest->merge->queue[0];
    const struct mt_event_context *context = &source->decoder.state.context;
    if (kind == MT_EVENT_THREAD)
        on_thread(past, source, event);
    else if (kind == MT_EVENT_SAMPLER && mt_tracer.config.mode != MT_MODE_CUSTOM)
        mt_steps_note_sampler(MT_KEPT(past, heap, MT_HEAP_MALLOC + 1), context->sampler_kind,
                              context->interval);
    else if (kind == MT_EVENT_RSS)
        on_rss(digest, event);
    else if (kind == MT_EVENT_PAUSE)
        past->head.flags =
            (past->head.flags & ~(uint64_t)MT_PAST_PAUSED) | (event->stopped ? MT_PAST_PAUSED : 0);
    else if (kind == MT_EVENT_OTHER)
        mt_past_carry(past, event->other.kind, event->other.fields);
}

enum mt_digest_outcome mt_digest_run(struct mt_digest *digest, uint64_t events, bool stop)
{
    struct mt_event event;
    while (events) {
        enum mt_event_kind kind = mt_steps_run(digest, &event, &events);
        if (kind == MT_EVENT_BROKEN)
            return MT_DIGEST_BROKEN;
        if (kind == MT_EVENT_TIME || kind == MT_EVENT_END) {
            uint64_t time_ns = digest->merge->time_ns + (kind == MT_EVENT_END);
            bool is_last = stop || kind == MT_EVENT_END || time_ns >= digest->horizon_ns;
            /* Beyond the horizon there may be marks and events that were not found. */
            on_time(digest, MT_MAX(MT_MIN(time_ns, digest->horizon_ns), digest->past->head.time_ns + 1),
                    is_last);
            if (is_last)
                return MT_DIGEST_AT_MOMENT;
        } else if (kind != MT_EVENT_STATE) {
            on_other(digest, kind, &event);
        }
    }
    mt_steps_flush(digest);
    return MT_DIGEST_MORE;
}
