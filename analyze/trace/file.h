/* file.h: a trace file's header, packets and payloads.
 * It is read with pread(), never mapped: a file that shrinks cannot raise SIGBUS, and a large one takes no
 * memory. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "common/format.h"

#include <glib.h>
#include <zstd.h>

struct mt_file {
    char *path;
    int fd;
    uint64_t bytes;
    struct mt_file_header header; /* as last read */
    GArray *gaps;                 /* where no packet has been found, and one may yet appear */
    uint64_t scanned_bytes;
    uint64_t recycled;  /* the header's, as the last scan began */
    struct mt_map seen; /* the packets that were reported: offset to 1 + checksum */
    ZSTD_DCtx *zstd;
    GByteArray *stored;
};

/* Where a payload is, or the committed part of a chunk. */
struct mt_piece {
    uint64_t sequence, offset;
    uint32_t stored_bytes, raw_bytes, crc;
    uint8_t codec;
    bool in_chunk;
    uint8_t *copy; /* of stored bytes that may change, or NULL */
};

int mt_file_open(struct mt_file *file, const char *path, struct mt_error *err);
void mt_file_close(struct mt_file *file);

/* Returns -EIO unless all the bytes were there. */
int mt_file_read(const struct mt_file *file, uint64_t offset, void *data, size_t bytes);

/* Reads guarded words, which may be changing. Returns -EIO unless all are intact; the others become 0. */
int mt_file_read_guarded(const struct mt_file *file, uint64_t offset, mt_guarded *words, size_t count);

/* Reads the header's counters and the file's size again. Returns -EIO if a counter is damaged. */
int mt_file_read_counters(struct mt_file *file);

/* Whether the file has lost its end, as opposed to a writer having claimed room that it never got. */
bool mt_file_is_cut(const struct mt_file *file);

/* `payload` says where the packet's payload is. */
typedef void mt_packet_fn(const struct mt_packet_header *packet, const struct mt_piece *payload,
                          void *context);

/* Reports each packet that no earlier scan has found. */
void mt_file_scan(struct mt_file *file, mt_packet_fn *found, void *context);

/* The committed part of the chunk with this payload. If the chunk is `changing` its bytes are copied, for the
 * caller to free. Returns -EIO if the chunk is damaged. */
int mt_file_read_chunk(const struct mt_file *file, const struct mt_piece *payload, bool changing,
                       struct mt_piece *committed);

/* Gives a piece a copy of its own, for the caller to free. Returns -EIO if it is damaged or gone. */
int mt_file_copy(const struct mt_file *file, struct mt_piece *piece);

/* Checks a piece and expands it into `raw`. Returns -EIO if it is damaged. */
int mt_file_load(struct mt_file *file, const struct mt_piece *piece, GByteArray *raw);
