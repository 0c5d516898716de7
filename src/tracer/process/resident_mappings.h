/* resident_mappings.h: how much of the program's own mappings is resident, so that the limits of a leak check
 * do not pass a program that has an allocator of its own. */
#pragma once

#include "tracer/output/stream.h"

/* Before a call that may give pages back. Does nothing outside a leak check. */
void mt_resident_mappings_before_release(void);

/* Writes the figure now, and the highest so far. Must run on the private stack. */
void mt_resident_mappings_write(struct mt_stream *definitions);
