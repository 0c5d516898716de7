/* records.h: reads the records of PROCESS blocks, definition streams and NOTE blocks into a trace. */
#pragma once

#include "trace/trace.h"

void mt_records_describe(struct mt_trace *trace, struct mt_image *image, const struct mt_piece *payload);

/* These read what is new since their last call. */
void mt_records_read_definitions(struct mt_trace *trace, struct mt_image *image);
void mt_records_read_notes(struct mt_trace *trace);
