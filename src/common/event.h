/* event.h: decodes a piece of an event stream, one event at a time. The bytes are untrusted.
 * Nothing here allocates. */
#pragma once

#include "common/encoding.h"

/* About 146 years. Sums of times cannot overflow below it. */
#define MT_MAX_TIME_NS (UINT64_C(1) << 62)

/* What the allocations that follow have in common. */
struct mt_event_context {
    uint64_t thread, sampler_kind, interval, heap, scope;
};

/* All zero at the start of a piece. */
struct mt_event_state {
    uint64_t time_ns, next_id, node, freed_id, cpu_ns;
    struct mt_event_context context;
};

struct mt_event_stream {
    const uint8_t *at, *end;
    struct mt_event_state state;
    uint64_t time_ns; /* the latest so far, which outlasts pieces and resets */
};

enum mt_event_kind {
    MT_EVENT_ALLOCATE, /* id, bytes, cpu_ns; its node and context are in the stream's state */
    MT_EVENT_FREE,     /* id */
    MT_EVENT_FREE_TEMPORARY,
    MT_EVENT_THIN_OUT,  /* id */
    MT_EVENT_THIN_KEEP, /* id, interval */
    MT_EVENT_SHRINK,    /* id, bytes */
    MT_EVENT_THREAD,    /* thread; its serial number is in the stream's state */
    MT_EVENT_SAMPLER,   /* see the stream's state */
    MT_EVENT_RSS,       /* rss */
    MT_EVENT_PAUSE,     /* stopped */
    MT_EVENT_OTHER,     /* other: a long record that means nothing to this decoder */
    MT_EVENT_TIME,      /* the time rose */
    MT_EVENT_STATE,     /* nothing for the caller to do */
    MT_EVENT_END,
    MT_EVENT_BROKEN, /* what follows cannot be read */
};

/* Cursors point into the piece. */
struct mt_event {
    uint64_t id;
    union {
        struct {
            uint64_t bytes, cpu_ns;
        };
        uint64_t interval;
        bool stopped;
        struct {
            uint64_t tid;
            struct mt_cursor name;
        } thread;
        struct {
            uint64_t resident_bytes, file_bytes, tracer_bytes;
            uint64_t swapped_bytes, data_bytes,
                most_data_bytes; /* all 0 unless the process samples by bytes */
        } rss;
        struct {
            uint8_t kind;
            struct mt_cursor fields;
        } other;
    };
};

static inline void mt_event_begin_piece(struct mt_event_stream *stream, const uint8_t *piece, size_t bytes)
{
    *stream = (struct mt_event_stream){.at = piece, .end = piece + bytes, .time_ns = stream->time_ns};
}

/* Begins a piece at `offset`, with the state that it has there. Returns false if no record starts there. */
bool mt_event_resume_piece(struct mt_event_stream *stream, const uint8_t *piece, size_t bytes,
                           uint64_t offset);

enum mt_event_kind mt_event_next_long(struct mt_event_stream *stream, struct mt_event *event);

/* The `count` (0 to 7) bytes at `at`, which lie before `end`. */
static inline uint64_t mt_event_number(const uint8_t *at, unsigned count, const uint8_t *end)
{
    uint64_t value = 0;
    if (__builtin_expect(end - at >= (ptrdiff_t)sizeof value, 1)) {
        memcpy(&value, at, sizeof value);
        return value & ((UINT64_C(1) << 8 * count) - 1);
    }
    while (count--)
        value = value << 8 | at[count];
    return value;
}

static inline enum mt_event_kind mt_event_next(struct mt_event_stream *stream, struct mt_event *event)
{
    const uint8_t *at = stream->at, *end = stream->end;
    struct mt_event_state *state = &stream->state;
    if (at == end)
        return MT_EVENT_END;
    unsigned tag = *at++;
    if (tag >= MT_TAG_FIRST_LONG)
        return mt_event_next_long(stream, event);

    unsigned node_bytes = tag < MT_TAG_FREE ? tag >> 3 : 0, last_bytes = tag & 7;
    if ((size_t)(end - at) < node_bytes + last_bytes)
        return MT_EVENT_BROKEN;
    stream->at = at + node_bytes + last_bytes;
    uint64_t last = mt_event_number(at + node_bytes, last_bytes, end);
    if (tag < MT_TAG_FREE) {
        state->node += (uint64_t)mt_unzigzag(mt_event_number(at, node_bytes, end));
        event->id = state->next_id++;
        event->bytes = last;
        event->cpu_ns = state->cpu_ns;
        state->cpu_ns = 0;
        return MT_EVENT_ALLOCATE;
    }
    unsigned form = tag & ~7U;
    if (form > MT_TAG_FREE_TEMPORARY)
        return MT_EVENT_STATE;
    uint64_t change = (uint64_t)mt_unzigzag(last);
    state->freed_id = form == MT_TAG_FREE_NEAR ? state->freed_id + change : state->next_id - 1 - change;
    event->id = state->freed_id;
    return form == MT_TAG_FREE_TEMPORARY ? MT_EVENT_FREE_TEMPORARY : MT_EVENT_FREE;
}
