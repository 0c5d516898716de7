/* checkpoint_packets.h: turns a checkpoint's state into packets, one at a time, and back. New packets count
 * for nothing until the process's status names them. The sums come last, one batch in each packet, so that
 * the next round can leave them in the file. */
#pragma once

#include "tracer/condense/sum_merge.h"

enum { MT_LEAST_CHECKPOINT_PACKET_BYTES = 16 << 10, MT_MOST_CHECKPOINT_PACKET_BYTES = MT_MOST_BATCH_BYTES };

/* Zero at first, but for the fields before `packet_count`. */
struct mt_store {
    struct mt_checkpoint_state *checkpoint;
    struct mt_sources *sources;
    struct mt_sum_merge *merge; /* at the start of a pass */
    struct mt_batch_writer *batch;
    uint32_t generation;
    uint8_t *raw;
    size_t capacity;

    uint32_t packet_count, first_sum_packet;
    uint64_t written_bytes; /* before compression */
    size_t section;
    uint64_t done; /* of the section's items */
    uint32_t in_group, numbered, block_accounts;
    uint8_t *at, *record; /* the open one, if it is a series of entries */
    union {
        struct mt_checkpoint_account account;
        struct mt_checkpoint_block block;
    } last;
};

/* Writes at most one packet. Returns 1 if there is more to do, 0 if not, or a negative errno. */
int mt_store_advance(struct mt_store *store);

/* Takes in one packet, after those before it. Returns -EBADMSG if it is malformed. */
int mt_load_packet(struct mt_checkpoint_state *checkpoint, struct mt_sources *sources, const uint8_t *raw,
                   size_t bytes);
