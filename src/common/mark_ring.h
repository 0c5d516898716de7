/* mark_ring.h: the entries of a MARK_RING packet, in which new marks overwrite old ones. An entry is a
 * checksum and a MARK record that ends in the mark's number. Whatever lies between whole entries is skipped.
 */
#pragma once

#include "arch/compiler.h"
#include "common/encoding.h"

enum {
    MT_MOST_RING_ENTRY_BYTES =
        sizeof(uint32_t) + MT_RECORD_PREFIX_BYTES + 3 * MT_MAX_VARINT_BYTES + MT_MAX_NAME_BYTES
};

/* Returns the entry's length, which is at most that. */
size_t mt_mark_ring_put(uint8_t *entry, uint64_t number, uint64_t time_ns, const char *name);

/* Start with the payload in `rest`, and the others zero. The bytes are untrusted. */
struct mt_mark_ring_reader {
    struct mt_cursor rest;
    struct mt_cursor fields; /* of the entry that was taken last */
    uint64_t number;
    uint64_t made;  /* 1 + the highest number so far */
    bool has_first; /* number 0 was found, so nothing has been overwritten */
};

/* Returns false at the end. */
bool mt_mark_ring_take(struct mt_mark_ring_reader *reader);

/* At the end: how many marks were overwritten, given how many different ones the caller has. */
static inline uint64_t mt_mark_ring_dropped(const struct mt_mark_ring_reader *reader, uint64_t kept)
{
    return reader->has_first ? 0 : reader->made - MT_MIN(reader->made, kept);
}
