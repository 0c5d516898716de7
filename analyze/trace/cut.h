/* cut.h: makes a reading of a running process show one moment, although its threads are read one by one.
 * The process publishes the start of each kernel tick in which it records. All its threads stamp the time
 * anew in each tick, so the events with earlier times are exactly those that came before. A process that
 * publishes nothing from before a tick until after it was read has been idle or stopped, and is read whole.
 * No time of the reader's is compared with the trace's, since it may be in another time namespace. */
#pragma once

#include "trace/contents.h"

/* If a process is running, waits for the next tick, so that no cut hides what happened before this call. */
void mt_cut_begin(struct mt_trace *trace);

/* Sets the image's cut. Call once its state is known, and before its events are read. */
void mt_cut_choose(const struct mt_trace *trace, struct mt_image *image);

/* Call once its events and checkpoint are read. Returns -EAGAIN if a new cut must be chosen. */
int mt_cut_check(const struct mt_trace *trace, struct mt_image *image);
