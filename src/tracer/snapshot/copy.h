/* copy.h: a short-lived copy of the paused process, in which a snapshot is taken while the process goes on.
 * The program sees no child, no signal and no fork handler, and the copy has none of its descriptors. */
#pragma once

#include <stdbool.h>

/* Runs `work` in the copy, which then ends. Returns 0 once the threads may go on, or -ECHILD. Must run on the
 * private stack, and only while no copy is running. */
int mt_copy_start(void (*work)(void *), void *argument);

bool mt_copy_is_running(void);

/* Waits for a copy that is running, but returns false for one that is stuck. */
bool mt_copy_await(void);

/* A process that adopts orphans stays its copy's parent, and calls this now and then. */
void mt_copy_reap(void);
