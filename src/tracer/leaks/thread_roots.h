/* thread_roots.h: the roots that belong to threads: stacks, registers, thread-local data and thread keys.
 * What an ended thread left on its stack or in its thread-local data is no root. Must run on the private
 * stack. */
#pragma once

#include "tracer/leaks/marker.h"
#include "tracer/leaks/pause_threads.h"

/* Call on the process's first thread. */
void mt_thread_roots_start(void);

/* Call before any other root is marked. `own` is the scanning thread, unless that is the tracer's. The scan's
 * own frames on that thread's stack are never roots, even where all the rest of it is. Returns false if some
 * thread's registers could not be read. */
bool mt_thread_roots_mark(struct mt_marker *marker, const struct mt_thread_pause *pause,
                          const struct mt_thread_context *own, struct mt_range scans_frames);

/* With their thread-local data. Those of ended threads too, which libc keeps. One may come twice. */
void mt_thread_roots_visit_stacks(const struct mt_readable *readable, mt_range_visitor *visit, void *context);
