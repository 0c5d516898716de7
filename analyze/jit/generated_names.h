/* generated_names.h: gives a trace's generated code its names, and saves them for embedding. */
#pragma once

#include "trace/contents.h"

/* Reads the files of each process that has new sites, or whose map has grown. Call after each reading. */
void mt_generated_names_read(struct mt_trace *trace);

/* Adds the payloads (GBytes) of NOTE packets, for all that was read from files. */
void mt_generated_names_save(const struct mt_trace *trace, GPtrArray *payloads);
