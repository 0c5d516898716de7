/* seal.h: compresses a piece and appends it to the trace. Must run aside. */
#pragma once

#include "tracer/space.h"

enum { MT_MOST_PIECE_BYTES = 128 << 10 };

/* `model` gives the block's kind, its place in a stream and `raw_bytes`. The piece is stored as it is when
 * every compressor is busy: sealing never waits. */
int mt_seal(enum mt_lifetime lifetime, struct mt_packet_header model, const void *piece);
