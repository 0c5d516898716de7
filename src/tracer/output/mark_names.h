/* mark_names.h: writes this process's marks, in a bounded part of the file. The first go to its definition
 * streams and stay. Later ones go to a ring, which keeps only the newest. Nothing here waits. */
#pragma once

#include "tracer/output/stream.h"

/* Makes a mark at the present time. Returns false if there is no room. */
bool mt_mark_names_add(struct mt_stream *definitions, const char *name);
