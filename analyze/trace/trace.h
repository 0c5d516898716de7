/* trace.h: opens a trace, finished or running, and takes consistent snapshots of its contents. */
#pragma once

#include "trace/checkpoint_reader.h"
#include "trace/contents.h"

/* Takes the first snapshot. `on_note` receives the payload of each NOTE packet once. */
int mt_trace_open(const char *path, mt_note_fn *on_note, void *context, struct mt_trace **out,
                  struct mt_error *err);
void mt_trace_close(struct mt_trace *trace);

/* Takes a later snapshot, reading only what is new. Images, indexes and stream positions stay valid, but
 * for images that have been merged meanwhile: see `is_referred_to`. */
void mt_trace_refresh(struct mt_trace *trace);
