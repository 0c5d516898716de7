/* checkpoint_packets.h: turns a checkpoint's state into packets, one at a time, and back. New packets count
 * for nothing until the process's status names them. */
#pragma once

#include "tracer/condense/checkpoint_state.h"
#include "tracer/condense/sources.h"

enum { MT_LEAST_CHECKPOINT_PACKET_BYTES = 16 << 10, MT_MOST_CHECKPOINT_PACKET_BYTES = 64 << 10 };

/* Zero at first, but for the fields before `packet_count`. */
struct mt_store {
    struct mt_checkpoint_state *checkpoint;
    struct mt_sources *sources;
    uint32_t generation;
    uint8_t *raw;
    size_t capacity;

    uint32_t packet_count;
    size_t section;
    uint64_t done; /* of the section's items */
    uint32_t in_group, numbered;
    uint8_t *at, *record; /* the open one, if it is a series of entries */
    union {
        struct mt_checkpoint_account account;
        struct mt_checkpoint_sum sum;
        struct mt_checkpoint_block block;
    } last;
};

/* Returns 1 if there is more to write, 0 if not, or a negative errno. */
int mt_store_packet(struct mt_store *store);

/* Takes in one packet, after those before it. Returns -EBADMSG if it is malformed. */
int mt_load_packet(struct mt_checkpoint_state *checkpoint, struct mt_sources *sources, const uint8_t *raw,
                   size_t bytes);
