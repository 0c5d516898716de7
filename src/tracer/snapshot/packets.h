/* packets.h: writes one snapshot's packets. Each has pages of its own, so a writer that is killed leaves only
 * a gap, and the process's own packets are never touched. Must run on the private stack, or in the copy. */
#pragma once

#include "common/encoding.h"
#include "common/snapshot.h"
#include "tracer/leaks/array.h"

struct mt_snapshot_packets {
    uint32_t serial;
    uint64_t count, room_bytes;
    int rc; /* the first failure, after which records are dropped */
    struct mt_array memory;
    void *compressor;
    uint8_t *start, *at;
    uint8_t *series; /* the record that is still open, or NULL */
};

/* Returns 0 or -ENOMEM. */
int mt_snapshot_packets_start(struct mt_snapshot_packets *packets, uint32_t serial);

/* Where a whole record goes. Set `at` to its end. */
uint8_t *mt_snapshot_packets_record(struct mt_snapshot_packets *packets);

/* Readies `at` for one entry of a series. Returns true if it is the first of its record. */
bool mt_snapshot_packets_entry(struct mt_snapshot_packets *packets, enum mt_record_kind kind);

MT_INLINE void mt_snapshot_packets_put(struct mt_snapshot_packets *packets, uint64_t number)
{
    packets->at = mt_put_number(packets->at, number);
}

/* Returns 0 or -ENOSPC. */
int mt_snapshot_packets_finish(struct mt_snapshot_packets *packets);

/* Packet 0. Returns 0 or -ENOSPC. */
int mt_snapshot_packets_write_facts(uint32_t serial, const char *name, const struct mt_snapshot_facts *facts);
