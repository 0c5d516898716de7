#include "trace/event_reader.h"

#include <errno.h>

/* A piece fits the chunk that it came from, so real pieces held at once never outgrow the file. */
enum { HELD_BASE_BYTES = 16 << 20, HELD_PER_FILE_BYTE = 2 };

static const struct mt_stream_reader *event_stream(const struct mt_image *image, guint writer)
{
    const struct mt_writer_streams *streams = g_ptr_array_index(image->writers, writer);
    return streams->channels[MT_CHANNEL_EVENTS];
}

static void release_piece(struct mt_event_reader *events, struct mt_event_source *source)
{
    g_byte_array_unref(source->piece);
    source->piece = g_byte_array_new();
    source->decoder.at = source->decoder.end = NULL;
    events->held_bytes -= source->held_bytes;
    source->held_bytes = 0;
}

static int refill(struct mt_event_stream *decoder, void *context)
{
    struct mt_event_reader *events = context;
    struct mt_event_source *source = (struct mt_event_source *)decoder;
    GByteArray *piece = source->piece;
    uint32_t from;
    int rc = mt_stream_reader_read(source->stream, &events->trace->file, &source->position, piece, &from);
    if (rc <= 0) {
        release_piece(events, source);
        return rc;
    }
    if (piece->len > source->held_bytes) {
        events->held_bytes += piece->len - source->held_bytes;
        source->held_bytes = piece->len;
    }
    if (events->held_bytes > mt_trace_budget(events->trace, HELD_BASE_BYTES, HELD_PER_FILE_BYTE))
        return -E2BIG;
    if (from == 0 || source->lacks_state) {
        source->lacks_state = false;
        if (!mt_event_resume_piece(decoder, piece->data, piece->len, from))
            return -EIO;
    } else {
        /* The piece has grown since the last reading, and the decoder's state carries on. */
        decoder->at = piece->data + from;
        decoder->end = piece->data + piece->len;
    }
    if (events->on_read)
        events->on_read(piece->len - from, events->read_context);
    return 1;
}

static void free_source(void *pointer)
{
    struct mt_event_source *source = pointer;
    g_byte_array_unref(source->piece);
    g_free(source);
}

void mt_event_reader_init(struct mt_event_reader *events, struct mt_trace *trace,
                          const struct mt_image *image)
{
    *events = (struct mt_event_reader){
        .merge = {.refill = refill, .context = events},
        .trace = trace,
        .image = image,
        .sources = g_ptr_array_new_with_free_func(free_source),
    };
}

void mt_event_reader_clear(struct mt_event_reader *events)
{
    g_ptr_array_unref(events->sources);
    g_free(events->merge.queue);
}

static void add_sources(struct mt_event_reader *events)
{
    while (events->sources->len < events->image->writers->len) {
        struct mt_event_source *source = g_new0(struct mt_event_source, 1);
        source->stream = event_stream(events->image, events->sources->len);
        source->piece = g_byte_array_new();
        g_ptr_array_add(events->sources, source);
    }
}

static bool is_behind(const struct mt_event_source *source)
{
    struct mt_stream_position at = source->position, start = source->stream->start;
    return at.sequence < start.sequence || (at.sequence == start.sequence && at.offset < start.offset);
}

bool mt_event_reader_skip_condensed(struct mt_event_reader *events)
{
    const struct mt_checkpoint_reader *checkpoint = &events->image->checkpoint;
    if (events->checkpoint_word == checkpoint->adopted_word)
        return false;
    events->checkpoint_word = checkpoint->adopted_word;
    bool skips = events->sources->len == 0 || checkpoint->broken;
    add_sources(events);
    for (guint i = 0; i < events->sources->len; i++)
        skips |= is_behind(g_ptr_array_index(events->sources, i));
    for (guint i = 0; i < events->sources->len && skips; i++) {
        struct mt_event_source *source = g_ptr_array_index(events->sources, i);
        release_piece(events, source);
        source->position = source->stream->start;
        source->decoder.time_ns = source->stream->start_ns;
        source->lacks_state = true;
    }
    events->merge.time_ns = skips ? checkpoint->head.time_ns : events->merge.time_ns;
    return skips;
}

void mt_event_reader_resume(struct mt_event_reader *events)
{
    add_sources(events);
    struct mt_merge *merge = &events->merge;
    merge->count = events->sources->len;
    merge->queue = g_renew(struct mt_event_stream *, merge->queue, merge->count);
    for (guint i = 0; i < events->sources->len; i++)
        merge->queue[i] = g_ptr_array_index(events->sources, i);
    mt_merge_start(merge);
}

enum mt_event_kind mt_event_reader_catch_up(struct mt_event_reader *events)
{
    return events->merge.count ? mt_merge_turn(&events->merge, MT_EVENT_TIME) : MT_EVENT_END;
}

uint64_t mt_event_reader_raw_bytes(const struct mt_image *image)
{
    uint64_t bytes = 0;
    for (guint writer = 0; writer < image->writers->len; writer++) {
        const GArray *pieces = event_stream(image, writer)->pieces;
        for (guint i = 0; i < pieces->len; i++)
            bytes += g_array_index(pieces, struct mt_piece, i).raw_bytes;
    }
    return bytes;
}

static uint64_t last_time_in(const GByteArray *piece)
{
    struct mt_event_stream decoder = {0};
    struct mt_event event;
    mt_event_begin_piece(&decoder, piece->data, piece->len);
    while (mt_event_next(&decoder, &event) < MT_EVENT_END) {
    }
    return decoder.time_ns;
}

uint64_t mt_event_reader_last_time(struct mt_trace *trace, const struct mt_image *image)
{
    g_autoptr(GByteArray) raw = g_byte_array_new();
    uint64_t latest_ns = image->checkpoint.head.time_ns;
    for (guint writer = 0; writer < image->writers->len; writer++) {
        const struct mt_stream_reader *stream = event_stream(image, writer);
        uint64_t time_ns = 0;
        for (guint i = stream->pieces->len; i-- > 0 && time_ns == 0;) {
            const struct mt_piece *piece = &g_array_index(stream->pieces, struct mt_piece, i);
            if (piece->sequence < stream->length && mt_file_load(&trace->file, piece, raw) == 0 && raw->len)
                time_ns = last_time_in(raw);
        }
        latest_ns = MAX(latest_ns, time_ns);
    }
    return latest_ns;
}
