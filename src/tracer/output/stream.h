/* stream.h: one writer's part of the mapped buffer.
 * - Only the owning thread appends; any process may read.
 * - Committed bytes are whole records, and never change until the chunk has been sealed.
 * - Nothing here waits or changes errno. */
#pragma once

#include "arch/compiler.h"
#include "tracer/output/file_space.h"

struct mt_stream {
    uint8_t *records;
    struct mt_chunk *chunk; /* NULL before the first record */
    uint32_t used, capacity, crc;
    uint32_t writer;
    enum mt_channel channel;
    bool orphaned; /* belongs to the parent of this forked child */
    uint64_t sequence;
    uint64_t retry_at_ns;
};

/* Starts a new piece with room for `bytes`. Returns false if the file has none. */
bool mt_stream_advance(struct mt_stream *stream, size_t bytes);

MT_INLINE bool mt_stream_has_room(const struct mt_stream *stream, size_t bytes)
{
    return stream->used + bytes <= stream->capacity;
}

/* Where the next record goes, with room for `bytes`; or NULL. */
MT_INLINE uint8_t *mt_stream_reserve(struct mt_stream *stream, size_t bytes)
{
    return mt_stream_has_room(stream, bytes) || mt_stream_advance(stream, bytes)
               ? stream->records + stream->used
               : NULL;
}

MT_INLINE void mt_stream_publish(struct mt_stream *stream, uint32_t used, uint32_t crc)
{
    stream->used = used;
    stream->crc = crc;
    /* Publishes the records. Pairs with a reader's acquire load of the same word. */
    atomic_store_explicit(&stream->chunk->commit, (uint64_t)crc << 32 | used, memory_order_release);
}

/* Commits what was written from mt_stream_reserve()'s position up to `end`. */
static inline void mt_stream_commit(struct mt_stream *stream, const uint8_t *end)
{
    const uint8_t *start = stream->records + stream->used;
    mt_stream_publish(stream, (uint32_t)(end - stream->records),
                      mt_crc(stream->crc, start, (size_t)(end - start)));
}

/* Appends and commits a record of at most 7 bytes. There must be room for 8. */
MT_INLINE void mt_stream_put(struct mt_stream *stream, uint64_t record, unsigned bytes)
{
    uint32_t used = stream->used, crc = mt_crc_short(stream->crc, record, bytes);
    memcpy(stream->records + used, &record, sizeof record);
    mt_stream_publish(stream, used + bytes, crc);
}

/* Goes back to what is committed, after a longjmp out of the middle of an append. */
void mt_stream_recover(struct mt_stream *stream);

enum { MT_MOST_PIECE_BYTES = 128 << 10 };

/* Compresses a piece and appends it to the trace. Must run on the private stack. `model` gives the packet's
 * kind, its place in a stream and `raw_bytes`. The piece is stored as it is when every compressor is busy:
 * sealing never waits. */
int mt_stream_seal(enum mt_lifetime lifetime, struct mt_packet_header model, const void *piece);

/* Set at start-up. Runs on the private stack, before each attempt to make room in an event stream. If it ran
 * after, threads that are made to wait would each have added a piece to the file first. */
extern MT_HIDDEN void (*mt_stream_on_events_full)(void);

/* From now on no piece of events is of the largest size, so that function runs more often. */
void mt_stream_shorten_pieces(void);
