/* sources.h: reads a process's packets back from the mapped file: the last checkpoint, and each
 * writer's events from where that left off. */
#pragma once

#include "common/checkpoint.h"
#include "common/merge.h"
#include "tracer/condense/table.h"

struct mt_source {
    struct mt_event_stream decoder;         /* first, so that the merge's pointer to it is one to the whole */
    struct mt_checkpoint_position position; /* its offset is that of `piece`'s end, once it has one */
    uint8_t *piece;
    size_t piece_capacity;
    bool has_piece;
};

struct mt_sources {
    struct mt_arena *arena;
    struct mt_table writers; /* struct mt_source, in the row that is one more than the writer's number */
    struct mt_table pieces;
    struct mt_merge merge;
    uint32_t generation; /* of the checkpoint to be found */
    void *decompressor;
    size_t open_extent;               /* the one that was read last */
    uint64_t stored_bytes, raw_bytes; /* of the history that was found */
    uint64_t checkpoint_raw_bytes;
    uint64_t stored_bytes_done; /* of the pieces that have been read to their end */
};

void mt_sources_init(struct mt_sources *sources, struct mt_arena *arena, uint32_t generation);

/* Call the first for every extent, and then the second: each piece that precedes a copied chunk is then
 * found. They return the work done, in bytes. */
uint64_t mt_sources_copy_chunks(struct mt_sources *sources, size_t extent);
uint64_t mt_sources_find_pieces(struct mt_sources *sources, size_t extent);

/* In place of those two, for a process that has ended. `header` is a copy that has been checked. */
void mt_sources_add(struct mt_sources *sources, const struct mt_packet_header *header, const void *payload);

struct mt_source *mt_sources_writer(struct mt_sources *sources, uint64_t writer);

/* Expands a packet of the checkpoint into `raw`. Returns its length, or a negative errno. */
long mt_sources_read_checkpoint(struct mt_sources *sources, uint32_t index, uint8_t *raw, size_t capacity);

/* Readies the merge, once each writer has its position. No writer may be added afterwards. */
void mt_sources_start(struct mt_sources *sources, uint64_t time_ns);

/* Brings the positions up to where the merge stands. It cannot go on afterwards. */
void mt_sources_stop(struct mt_sources *sources);
