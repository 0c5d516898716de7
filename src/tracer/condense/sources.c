#include "tracer/condense/sources.h"

#include "tracer/output/stream.h"

#include <errno.h>

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

enum { WORK_PER_PACKET = 256, MOST_WRITERS = 1 << 22 };

#define CHECKPOINT_STREAM UINT64_MAX

struct piece {
    struct piece_key {
        uint64_t writer, sequence;
    } key;
    const void *sealed;                    /* the payload; or NULL, for the copy of a chunk */
    uint32_t stored_bytes, raw_bytes, crc; /* an ended process's headers may be overwritten */
    uint8_t codec;
    size_t extent;
    const struct mt_chunk *chunk;
    uint8_t *copy;
    uint32_t copy_bytes;
};

void mt_sources_init(struct mt_sources *sources, struct mt_arena *arena, uint32_t generation)
{
    sources->arena = arena;
    sources->generation = generation;
    mt_table_init(&sources->writers, arena, sizeof(struct mt_source), 0);
    mt_table_init(&sources->pieces, arena, sizeof(struct piece), sizeof(struct piece_key));
    void *workspace = mt_arena_take(arena, ZSTD_estimateDCtxSize());
    sources->decompressor = workspace ? ZSTD_initStaticDCtx(workspace, ZSTD_estimateDCtxSize()) : NULL;
    arena->failed |= !sources->decompressor;
}

struct mt_source *mt_sources_writer(struct mt_sources *sources, uint64_t writer)
{
    sources->arena->failed |= writer >= MOST_WRITERS;
    while (sources->writers.count <= writer && !sources->arena->failed) {
        struct mt_source *source = mt_table_append(&sources->writers);
        source->position.writer = sources->writers.count - 1;
    }
    return mt_table_row(&sources->writers, sources->arena->failed ? 0 : (uint32_t)writer + 1);
}

static struct piece *claim_piece(struct mt_sources *sources, struct piece_key key)
{
    uint32_t row = MT_TABLE_CLAIM(&sources->pieces, &key);
    return mt_table_row(&sources->pieces, row);
}

static struct piece *find_piece(const struct mt_sources *sources, struct piece_key key)
{
    uint32_t row = MT_TABLE_FIND(&sources->pieces, &key);
    return row ? mt_table_row(&sources->pieces, row) : NULL;
}

/* A copy that is spoilt is not needed: the writer has sealed that piece meanwhile. */
static uint32_t copy_chunk(struct mt_sources *sources, const struct mt_packet_header *packet,
                           const struct mt_chunk *chunk)
{
    uint64_t sequence = mt_guarded_load(&chunk->sequence), commit = chunk->commit;
    uint32_t bytes = (uint32_t)commit;
    mt_sources_writer(sources, packet->writer);
    uint8_t *copy =
        sizeof *chunk + bytes <= packet->stored_bytes ? mt_arena_take(sources->arena, bytes) : NULL;
    if (!copy)
        return 0;
    memcpy(copy, chunk + 1, bytes);
    atomic_thread_fence(memory_order_acquire);
    if (mt_guarded_load(&chunk->sequence) == sequence && mt_crc(MT_CRC_SEED, copy, bytes) == commit >> 32) {
        struct piece *piece = claim_piece(sources, (struct piece_key){packet->writer, sequence});
        piece->chunk = chunk;
        piece->copy = copy;
        piece->copy_bytes = bytes;
    }
    return bytes;
}

uint64_t mt_sources_copy_chunks(struct mt_sources *sources, size_t extent)
{
    uint64_t work = 0;
    if (mt_file_space_lifetime_of(extent) != MT_LIFETIME_LASTING)
        return 0;
    for (const struct mt_packet_header *packet = NULL; (packet = mt_file_space_next_packet(extent, packet));)
        if (packet->kind == MT_PACKET_CHUNK && packet->channel == MT_CHANNEL_EVENTS)
            work += WORK_PER_PACKET + copy_chunk(sources, packet, (const struct mt_chunk *)(packet + 1)) / 16;
    return work;
}

static void add_sealed(struct mt_sources *sources, const struct mt_packet_header *packet, const void *payload,
                       size_t extent)
{
    struct piece_key key = {packet->writer, packet->sequence};
    if (packet->kind == MT_PACKET_CHECKPOINT && packet->writer == sources->generation) {
        key.writer = CHECKPOINT_STREAM;
        sources->checkpoint_raw_bytes += packet->raw_bytes;
    } else if (packet->kind == MT_PACKET_SEALED && packet->channel == MT_CHANNEL_EVENTS) {
        mt_sources_writer(sources, packet->writer);
        sources->stored_bytes += mt_packet_span(packet->stored_bytes);
        sources->raw_bytes += packet->raw_bytes;
    } else {
        return;
    }
    struct piece *piece = claim_piece(sources, key);
    piece->sealed = payload;
    piece->stored_bytes = packet->stored_bytes;
    piece->raw_bytes = packet->raw_bytes;
    piece->crc = packet->payload_crc;
    piece->codec = packet->codec;
    piece->extent = extent;
}

uint64_t mt_sources_find_pieces(struct mt_sources *sources, size_t extent)
{
    uint64_t work = 0;
    if (mt_file_space_lifetime_of(extent) == MT_LIFETIME_COUNT)
        return 0;
    for (const struct mt_packet_header *packet = NULL;
         (packet = mt_file_space_next_packet(extent, packet));) {
        work += WORK_PER_PACKET;
        add_sealed(sources, packet, packet + 1, extent);
    }
    mt_file_space_drop_pages(extent);
    return work;
}

void mt_sources_add(struct mt_sources *sources, const struct mt_packet_header *header, const void *payload)
{
    if (header->kind == MT_PACKET_CHUNK && header->channel == MT_CHANNEL_EVENTS)
        copy_chunk(sources, header, payload);
    else
        add_sealed(sources, header, payload, sources->open_extent);
}

static long expand(struct mt_sources *sources, const struct piece *piece, uint8_t *raw, size_t capacity)
{
    size_t bytes = piece->stored_bytes;
    if (piece->raw_bytes > capacity || mt_crc(MT_CRC_SEED, piece->sealed, bytes) != piece->crc)
        return -EIO;
    if (piece->codec == MT_CODEC_ZSTD)
        bytes = ZSTD_decompressDCtx(sources->decompressor, raw, capacity, piece->sealed, bytes);
    else if (bytes == piece->raw_bytes)
        memcpy(raw, piece->sealed, bytes);
    long rc = bytes == piece->raw_bytes ? (long)bytes : -EIO;
    if (piece->extent != sources->open_extent)
        mt_file_space_drop_pages(sources->open_extent);
    sources->open_extent = piece->extent;
    return rc;
}

long mt_sources_read_checkpoint(struct mt_sources *sources, uint32_t index, uint8_t *raw, size_t capacity)
{
    const struct piece *piece = find_piece(sources, (struct piece_key){CHECKPOINT_STREAM, index});
    return piece ? expand(sources, piece, raw, capacity) : -EIO;
}

/* Returns the piece's length, or a negative errno. */
static long load_piece(struct mt_sources *sources, struct mt_source *source, struct piece *piece)
{
    size_t bytes = piece->sealed ? piece->raw_bytes : piece->copy_bytes;
    if (!piece->sealed || !source->piece || bytes > source->piece_capacity) {
        mt_arena_give(sources->arena, source->piece, source->piece_capacity);
        source->piece = piece->sealed ? mt_arena_take(sources->arena, bytes) : piece->copy;
        source->piece_capacity = bytes;
    }
    if (!piece->sealed)
        return (long)bytes;
    return source->piece ? expand(sources, piece, source->piece, source->piece_capacity) : -ENOMEM;
}

/* A writer that moves to a larger chunk leaves its last piece in the old one, which may have grown since it
 * was copied. */
static bool is_left_whole(const struct piece *piece)
{
    return (uint32_t)piece->chunk->commit == piece->copy_bytes &&
           mt_guarded_load(&piece->chunk->sequence) == piece->key.sequence;
}

static struct piece *next_piece(struct mt_sources *sources, struct mt_source *source)
{
    struct piece_key key = {source->position.writer, source->position.sequence};
    struct piece *piece = find_piece(sources, key);
    if (!source->has_piece || !piece)
        return piece;
    key.sequence++;
    struct piece *next = find_piece(sources, key);
    bool is_whole = piece->sealed || (next && is_left_whole(piece));
    if (piece->sealed)
        sources->stored_bytes_done += mt_packet_span(piece->stored_bytes);
    if (is_whole) {
        source->position.sequence++;
        source->position.offset = 0;
        source->has_piece = false;
    }
    return is_whole ? next : NULL;
}

static int refill(struct mt_event_stream *decoder, void *context)
{
    struct mt_source *source = (struct mt_source *)decoder;
    struct piece *piece = next_piece(context, source);
    if (!piece)
        return 0;
    long bytes = load_piece(context, source, piece);
    if (bytes < 0 || !mt_event_resume_piece(decoder, source->piece, (size_t)bytes, source->position.offset))
        return -EIO;
    source->position.offset = (uint64_t)bytes;
    source->has_piece = true;
    return 1;
}

void mt_sources_start(struct mt_sources *sources, uint64_t time_ns)
{
    struct mt_event_stream **queue = mt_arena_take(sources->arena, sources->writers.count * sizeof(void *));
    sources->merge = (struct mt_merge){queue, queue ? sources->writers.count : 0, refill, sources, time_ns};
    for (uint32_t writer = 0; writer < sources->merge.count; writer++) {
        struct mt_source *source = mt_table_row(&sources->writers, writer + 1);
        source->decoder.time_ns = source->position.time_ns;
        queue[writer] = &source->decoder;
    }
    mt_merge_start(&sources->merge);
}

void mt_sources_stop(struct mt_sources *sources)
{
    for (uint32_t row = 1; row <= sources->writers.count; row++) {
        struct mt_source *source = mt_table_row(&sources->writers, row);
        source->position.offset -= (uint64_t)(source->decoder.end - source->decoder.at);
        source->position.time_ns = source->decoder.time_ns;
    }
}
