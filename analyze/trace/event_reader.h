/* event_reader.h: streams a process's events in order of time, holding one piece of each writer's
 * in memory. */
#pragma once

#include "common/merge.h"
#include "trace/contents.h"

/* How far one writer's events have been read. */
struct mt_event_source {
    struct mt_event_stream decoder; /* first, so that the merge's pointer to it is one to the whole */
    const struct mt_stream_reader *stream;
    struct mt_stream_position position;
    GByteArray *piece;
    uint32_t held_bytes;
    bool lacks_state; /* it starts inside a piece */
};

struct mt_event_reader {
    struct mt_merge merge; /* read with mt_merge_next() */
    struct mt_trace *trace;
    const struct mt_image *image;
    GPtrArray *sources; /* struct mt_event_source, in the order of the image's writers */
    uint64_t held_bytes;
    uint64_t checkpoint_word;                           /* of the last that was looked at */
    void (*on_read)(uint64_t raw_bytes, void *context); /* or NULL */
    void *read_context;
};

void mt_event_reader_init(struct mt_event_reader *events, struct mt_trace *trace,
                          const struct mt_image *image);
void mt_event_reader_clear(struct mt_event_reader *events);

/* If events that have not been read are now condensed, moves every writer to where the checkpoint ends and
 * returns true. */
bool mt_event_reader_skip_condensed(struct mt_event_reader *events);

/* Readies the merge to go on, from where it last ended, to the end of the trace's current reading. */
void mt_event_reader_resume(struct mt_event_reader *events);

/* After resuming: the first stream may have been left at a later time than the merge's, as at a cut. Returns
 * MT_EVENT_TIME if the time rose, or else MT_EVENT_STATE; MT_EVENT_END if there is no stream. */
enum mt_event_kind mt_event_reader_catch_up(struct mt_event_reader *events);

/* The expanded size of all the image's events. */
uint64_t mt_event_reader_raw_bytes(const struct mt_image *image);

/* The time of the image's last readable event, from the last pieces alone. */
uint64_t mt_event_reader_last_time(struct mt_trace *trace, const struct mt_image *image);
