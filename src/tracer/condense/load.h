/* load.h: turns the last checkpoint back into a past. */
#pragma once

#include "tracer/condense/past.h"
#include "tracer/condense/sources.h"

/* Takes in one block, after those before it. Returns -EBADMSG if it is malformed. */
int mt_load_packet(struct mt_past *past, struct mt_sources *sources, const uint8_t *raw, size_t bytes);
