/* stream_reader.h: the numbered pieces of one writer's events or definitions, and a reader's place among
 * them. */
#pragma once

#include "trace/file.h"

/* It stays valid when the trace is refreshed. */
struct mt_stream_position {
    uint64_t sequence;
    uint32_t offset; /* the bytes of that piece already handed out */
};

struct mt_stream_reader {
    GArray *chunks;   /* struct mt_piece: the payload of each CHUNK packet */
    GArray *arrivals; /* struct mt_piece: SEALED packets found since the stream was last settled */
    GArray *pieces;   /* struct mt_piece: by sequence, once settled */
    uint64_t length;  /* the pieces that there should be */
    bool lost_tail;   /* more followed those, in a chunk that cannot be read */
    bool lost_chunk;  /* and that chunk was not even found */
    struct mt_stream_position start; /* what came before is condensed */
    uint64_t start_ns;
};

struct mt_stream_reader *mt_stream_reader_new(void);
void mt_stream_reader_free(struct mt_stream_reader *stream);

/* The two steps of a reading. Settling merges the new pieces in and sorts them. A scan between them finds
 * the SEALED packets that precede the chunks. */
void mt_stream_reader_read_chunks(struct mt_stream_reader *stream, const struct mt_file *file, bool changing);
void mt_stream_reader_settle(struct mt_stream_reader *stream, bool changing);

/* Forgets the pieces before its start. */
void mt_stream_reader_drop_superseded(struct mt_stream_reader *stream);

/* Copies the pieces from its start on into memory. Returns whether all were there. */
bool mt_stream_reader_copy_pieces(struct mt_stream_reader *stream, const struct mt_file *file);

/* The piece with this sequence number or, failing that, the next one there is. May return NULL. */
const struct mt_piece *mt_stream_reader_piece_from(const struct mt_stream_reader *stream, uint64_t sequence);

/* Loads the piece that holds the bytes after `position`, sets `*from` to the first of them, and moves past
 * them. Returns 1, 0 at the stream's end, or -EIO if they are missing or damaged. */
int mt_stream_reader_read(const struct mt_stream_reader *stream, struct mt_file *file,
                          struct mt_stream_position *position, GByteArray *raw, uint32_t *from);
