/* totals_packets.h: turns the totals into the records of MERGED packets, one packet at a time, and back. */
#pragma once

#include "tracer/ended/totals.h"

enum { MT_MERGED_PACKET_BYTES = 64 << 10 };

/* How far the writing has come. Zero at first. */
struct mt_totals_place {
    size_t section;
    uint32_t row;
};

/* Returns the packet's length, or 0 if all has been written. */
size_t mt_totals_put_packet(const struct mt_totals *totals, struct mt_totals_place *place,
                            uint8_t raw[MT_MERGED_PACKET_BYTES]);

/* Takes in one packet, after those before it. Returns -EBADMSG if it is malformed. */
int mt_totals_take_packet(struct mt_totals *totals, const uint8_t *raw, size_t bytes);
