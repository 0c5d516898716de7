/* verdicts.h: sorts what the marking left unseen into direct and indirect leaks, and writes them down. */
#pragma once

#include "tracer/leaks/mark.h"
#include "tracer/writer.h"

struct mt_verdicts {
    struct mt_array lost; /* of uint32_t: this process's leaked blocks, oldest first */
    uint64_t leaked_bytes, reachable_bytes, reachable_blocks;
};

/* Returns 0 or -ENOMEM. Either way, free `lost`. */
int mt_verdicts_decide(struct mt_verdicts *verdicts, struct mt_marker *marker);

/* Writes the VERDICT and HOLDS records. Returns 0 or -ENOSPC. */
int mt_verdicts_write(const struct mt_verdicts *verdicts, const struct mt_marker *marker,
                      struct mt_writer *writer);

/* The bytes of the leaked blocks that no earlier call has counted. */
uint64_t mt_verdicts_take_new_bytes(const struct mt_verdicts *verdicts, const struct mt_index *index);
