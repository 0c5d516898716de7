#include "tracer/stream.h"

#include "tracer/aside.h"
#include "tracer/condense/condense.h"
#include "tracer/seal.h"
#include "tracer/tracer.h"

/* A stream starts small, since most threads and processes record little. Larger pieces compress better, so a
 * few streams that keep filling theirs get the largest size. */
enum {
    FIRST_CHUNK_BYTES = 2 << 10,
    USUAL_CHUNK_BYTES = 16 << 10,
    PIECES_BEFORE_LARGE_CHUNK = 16,
    MOST_LARGE_CHUNKS = 16,
    ROOM_PER_LARGE_CHUNK = 6 << 20,
    RETRY_NS = 10000000,
};

static _Atomic unsigned large_chunks;

struct request {
    struct mt_stream *stream;
    size_t bytes;
    bool met;
};

static bool open_chunk(struct mt_stream *stream, uint32_t capacity)
{
    struct mt_draft draft;
    if (mt_space_draft(MT_SPACE_LASTING, (uint32_t)sizeof(struct mt_chunk) + capacity, &draft) < 0)
        return false;
    stream->sequence += stream->chunk != NULL;
    stream->chunk = draft.payload;
    stream->records = (uint8_t *)(stream->chunk + 1);
    stream->capacity = capacity;
    mt_stream_publish(stream, 0, MT_CRC_SEED);
    mt_guarded_store(&stream->chunk->sequence, stream->sequence);
    draft.header->kind = MT_PACKET_CHUNK;
    draft.header->channel = (uint8_t)stream->channel;
    draft.header->writer = stream->writer;
    mt_space_publish(&draft);
    mt_guarded_add(&mt_tracer.status->chunk_count, 1);
    return true;
}

static bool seal_chunk(struct mt_stream *stream)
{
    struct mt_packet_header model = {.kind = MT_PACKET_SEALED,
                                     .channel = (uint8_t)stream->channel,
                                     .writer = stream->writer,
                                     .raw_bytes = stream->used,
                                     .sequence = stream->sequence};
    if (mt_seal(stream->channel == MT_CHANNEL_EVENTS ? MT_SPACE_HISTORY : MT_SPACE_LASTING, model,
                stream->records) < 0)
        return false;
    /* In this order, a kill at any point leaves the piece readable exactly once. */
    mt_stream_publish(stream, 0, MT_CRC_SEED);
    mt_guarded_store(&stream->chunk->sequence, ++stream->sequence);
    return true;
}

static uint32_t wanted_capacity(const struct mt_stream *stream, size_t bytes)
{
    if (!stream->chunk && bytes <= FIRST_CHUNK_BYTES)
        return FIRST_CHUNK_BYTES;
    uint64_t most_large = MT_MIN(MOST_LARGE_CHUNKS, mt_space_allowed_bytes() / ROOM_PER_LARGE_CHUNK);
    if (stream->sequence == PIECES_BEFORE_LARGE_CHUNK && large_chunks < most_large) {
        large_chunks++;
        return MT_MOST_PIECE_BYTES;
    }
    return MT_MAX(stream->capacity, USUAL_CHUNK_BYTES);
}

static void advance_aside(void *argument)
{
    struct request *request = argument;
    struct mt_stream *stream = request->stream;
    if (stream->orphaned)
        return;
    uint32_t capacity = wanted_capacity(stream, request->bytes);
    request->met = (capacity > stream->capacity && open_chunk(stream, capacity)) ||
                   (request->bytes <= stream->capacity && seal_chunk(stream));
    if (stream->channel == MT_CHANNEL_EVENTS)
        mt_condense_keep_up();
}

bool mt_stream_advance(struct mt_stream *stream, size_t bytes)
{
    struct request request = {stream, bytes, false};
    uint64_t now = mt_tracer_now_ns();
    if (now < stream->retry_at_ns)
        return false;
    mt_aside_run(advance_aside, &request);
    if (!request.met)
        stream->retry_at_ns = now + RETRY_NS;
    return request.met;
}

void mt_stream_recover(struct mt_stream *stream)
{
    if (stream->chunk) {
        uint64_t commit = stream->chunk->commit;
        stream->used = (uint32_t)commit;
        stream->crc = (uint32_t)(commit >> 32);
    }
}

void mt_streams_after_fork(void)
{
    large_chunks = 0;
}
