/* merge.h: the events of a process's streams in order of time. Nothing here allocates.
 * A stream keeps its turn until its time passes another's, so most events cost no comparison. */
#pragma once

#include "common/event.h"

/* Gives a stream that has run out more bytes. Returns 1, 0 at its end, or a negative errno. */
typedef int mt_refill_fn(struct mt_event_stream *stream, void *context);

struct mt_merge {
    struct mt_event_stream **queue; /* the caller's array, kept as a binary heap by time */
    size_t count;
    mt_refill_fn *refill;
    void *context;
    uint64_t time_ns; /* never falls */
};

/* Orders the queue, once the caller has filled in the fields. Streams may be part of the way through. */
void mt_merge_start(struct mt_merge *merge);

/* Deals with the first stream's MT_EVENT_TIME or MT_EVENT_END. */
enum mt_event_kind mt_merge_turn(struct mt_merge *merge, enum mt_event_kind kind);

/* The stream of the last event. */
static inline const struct mt_event_stream *mt_merge_stream(const struct mt_merge *merge)
{
    return merge->queue[0];
}

/* MT_EVENT_TIME means that `time_ns` rose, and MT_EVENT_END that all streams have ended. Stop at
 * MT_EVENT_BROKEN: the other streams' later blocks might be freed in what is missing. */
static inline enum mt_event_kind mt_merge_next(struct mt_merge *merge, struct mt_event *event)
{
    if (merge->count == 0)
        return MT_EVENT_END;
    enum mt_event_kind kind = mt_event_next(merge->queue[0], event);
    return kind == MT_EVENT_TIME || kind == MT_EVENT_END ? mt_merge_turn(merge, kind) : kind;
}
