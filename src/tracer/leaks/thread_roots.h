/* stacks.h: the roots that belong to threads: stacks, registers, thread-local data and thread keys.
 * What an ended thread left on its stack is no root. Must run aside. */
#pragma once

#include "tracer/leaks/halt.h"
#include "tracer/leaks/mark.h"

/* Call on the process's first thread. */
void mt_stacks_start(void);

/* `own` is the scanning thread. Returns false if some thread's registers could not be read. */
bool mt_stacks_mark(struct mt_marker *marker, const struct mt_halt *halt, const struct mt_halted *own);
