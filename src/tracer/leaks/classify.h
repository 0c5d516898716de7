/* classify.h: sorts what the marking left unseen into direct and indirect leaks, and writes them down. */
#pragma once

#include "tracer/events/writer.h"
#include "tracer/leaks/marker.h"

struct mt_lost_block {
    uint64_t id;
    uint32_t number; /* in the index */
};

struct mt_classification {
    struct mt_array lost; /* of struct mt_lost_block: this process's leaked blocks, oldest first */
    uint64_t leaked_bytes, reachable_bytes, reachable_blocks;
};

/* Returns 0 or -ENOMEM. Either way, free `lost`. */
int mt_classify_blocks(struct mt_classification *classification, struct mt_marker *marker);

/* Afterwards: an enum mt_verdict, or 0. */
static inline unsigned mt_classify_verdict(const struct mt_indexed_block *block)
{
    return block->colour == MT_LOST_DIRECT     ? MT_VERDICT_DIRECT
           : block->colour == MT_LOST_INDIRECT ? MT_VERDICT_INDIRECT
                                               : 0;
}

/* Writes the VERDICT and HOLDS records. Returns 0 or -ENOSPC. */
int mt_classify_write(const struct mt_classification *classification, const struct mt_marker *marker,
                      struct mt_writer *writer);

/* The bytes of the leaked blocks that no earlier call has counted. */
uint64_t mt_classify_take_new_bytes(const struct mt_classification *classification,
                                    const struct mt_block_index *index);
