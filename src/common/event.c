/* event.c: the long records of an event stream. */
#include "common/event.h"

static enum mt_event_kind take_time(struct mt_event_stream *stream, struct mt_cursor *fields)
{
    uint64_t increase = mt_take_number(fields);
    if (increase > MT_MAX_TIME_NS - stream->state.time_ns)
        return MT_EVENT_BROKEN;
    stream->state.time_ns += increase;
    if (stream->state.time_ns <= stream->time_ns)
        return MT_EVENT_STATE;
    stream->time_ns = stream->state.time_ns;
    return MT_EVENT_TIME;
}

static enum mt_event_kind take_sampler(struct mt_event_context *context, struct mt_cursor *fields)
{
    context->sampler_kind = mt_take_number(fields);
    context->interval = mt_take_number(fields);
    /* Blocks of unknown weight would make every figure wrong. */
    bool known = context->sampler_kind == MT_SAMPLER_EXACT ||
                 (context->sampler_kind <= MT_SAMPLER_OBJECT && context->interval > 0);
    return known ? MT_EVENT_SAMPLER : MT_EVENT_BROKEN;
}

static enum mt_event_kind take_state(uint64_t *value, struct mt_cursor *fields)
{
    *value = mt_take_number(fields);
    return MT_EVENT_STATE;
}

static enum mt_event_kind take_fields(struct mt_event_stream *stream, uint8_t kind, struct mt_cursor *fields,
                                      struct mt_event *event)
{
    struct mt_event_state *state = &stream->state;
    switch (kind) {
    case MT_RECORD_RESET:
        *state = (struct mt_event_state){0};
        return MT_EVENT_STATE;
    case MT_RECORD_TIME:
        return take_time(stream, fields);
    case MT_RECORD_NEXT_ID:
        return take_state(&state->next_id, fields);
    case MT_RECORD_HEAP:
        return take_state(&state->context.heap, fields);
    case MT_RECORD_SCOPE:
        return take_state(&state->context.scope, fields);
    case MT_RECORD_CPU:
        return take_state(&state->cpu_ns, fields);
    case MT_RECORD_SAMPLER:
        return take_sampler(&state->context, fields);
    case MT_RECORD_THREAD:
        state->context.thread = mt_take_number(fields);
        event->thread.tid = mt_take_number(fields);
        event->thread.name = mt_take_bytes(fields);
        return MT_EVENT_THREAD;
    case MT_RECORD_THIN_OUT:
        event->id = mt_take_number(fields);
        return MT_EVENT_THIN_OUT;
    case MT_RECORD_THIN_KEEP:
        event->id = mt_take_number(fields);
        event->interval = mt_take_number(fields);
        return MT_EVENT_THIN_KEEP;
    case MT_RECORD_SHRINK:
        event->id = mt_take_number(fields);
        event->bytes = mt_take_number(fields);
        return MT_EVENT_SHRINK;
    case MT_RECORD_RSS:
        event->rss.resident_bytes = mt_take_number(fields);
        event->rss.file_bytes = mt_take_number(fields);
        event->rss.tracer_bytes = mt_take_number(fields);
        event->rss.swapped_bytes = fields->at < fields->end ? mt_take_number(fields) : 0;
        event->rss.data_bytes = fields->at < fields->end ? mt_take_number(fields) : 0;
        event->rss.most_data_bytes = fields->at < fields->end ? mt_take_number(fields) : 0;
        return MT_EVENT_RSS;
    case MT_RECORD_PAUSE:
        event->stopped = mt_take_number(fields) != 0;
        return MT_EVENT_PAUSE;
    default:
        event->other.kind = kind;
        event->other.fields = *fields;
        return MT_EVENT_OTHER;
    }
}

enum mt_event_kind mt_event_next_long(struct mt_event_stream *stream, struct mt_event *event)
{
    struct mt_cursor piece = {stream->at + 1, stream->end, false};
    struct mt_cursor fields = mt_take_bytes(&piece);
    if (piece.overrun)
        return MT_EVENT_BROKEN;
    enum mt_event_kind kind = take_fields(stream, *stream->at, &fields, event);
    if (fields.overrun || kind == MT_EVENT_BROKEN)
        return MT_EVENT_BROKEN;
    stream->at = piece.at;
    return kind;
}

bool mt_event_resume_piece(struct mt_event_stream *stream, const uint8_t *piece, size_t bytes,
                           uint64_t offset)
{
    struct mt_event passed;
    enum mt_event_kind kind = MT_EVENT_STATE;
    mt_event_begin_piece(stream, piece, offset <= bytes ? offset : 0);
    while (kind < MT_EVENT_END)
        kind = mt_event_next(stream, &passed);
    stream->end = piece + bytes;
    return kind == MT_EVENT_END && offset <= bytes;
}
