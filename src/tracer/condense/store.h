/* store.h: writes a past as the blocks of a checkpoint, one at a time. They count for nothing until the
 * process's status names them. */
#pragma once

#include "tracer/condense/past.h"
#include "tracer/condense/sources.h"

enum { MT_LEAST_CHECKPOINT_PACKET_BYTES = 16 << 10, MT_MOST_CHECKPOINT_PACKET_BYTES = 64 << 10 };

/* Zero at first, but for the fields before `block_count`. */
struct mt_store {
    struct mt_past *past;
    struct mt_sources *sources;
    uint32_t generation;
    uint8_t *raw;
    size_t capacity;

    uint32_t block_count;
    size_t section;
    uint64_t done; /* of the section's items */
    uint32_t in_page, numbered;
    uint8_t *at, *record; /* the open one, if it is a series of entries */
    union {
        struct mt_past_account account;
        struct mt_past_sum sum;
        struct mt_past_block block;
    } last;
};

/* Returns 1 if there is more to write, 0 if not, or a negative errno. */
int mt_store_packet(struct mt_store *store);
