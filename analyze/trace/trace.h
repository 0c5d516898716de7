/* trace.h: opens a trace, finished or running, and takes consistent readings of its contents. */
#pragma once

#include "trace/checkpoint_reader.h"
#include "trace/contents.h"

/* Takes the first reading. `on_note` receives the payload of each NOTE packet once. */
int mt_trace_open(const char *path, mt_note_fn *on_note, void *context, struct mt_trace **out,
                  struct mt_error *err);
void mt_trace_close(struct mt_trace *trace);

/* Takes a later reading, of only what is new. Images, indexes and stream positions stay valid, but
 * for images that have been merged meanwhile: see `is_referred_to`. */
void mt_trace_refresh(struct mt_trace *trace);

/* If a copy of some process is writing a snapshot, waits for up to two minutes and returns true. Open the
 * trace anew then: the copy may have made a dead process look alive. */
bool mt_trace_await_snapshots(const struct mt_trace *trace);

/* The word in the process's status, as it is now. */
uint32_t mt_trace_snapshot_copy(const struct mt_trace *trace, const struct mt_image *image);
