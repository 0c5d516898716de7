/* daemon_threads.h: Python ends a daemon thread that wakes while it shuts down, and before 3.13 loses what
 * the thread held. A stack does not show that a thread is a daemon, so only the certain cases are known here.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether Python alone made the block, to start or run a thread, or to run a multiprocessing manager.
 * The frames are innermost first. */
bool mt_daemon_threads_lost(const GPtrArray *frames);
