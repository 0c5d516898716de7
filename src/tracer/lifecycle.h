/* lifecycle.h: start-up and fork. The tracer starts at the first call and never shuts down:
 * libraries allocate before any constructor and free after any destructor. */
#pragma once

#include "tracer/state/tracer.h"

/* Call once, on the private stack, while malloc is the tracer's own. */
void mt_lifecycle_start(void);

/* Once libc is fully set up. */
void mt_lifecycle_construct(void);

/* Calls a fork that runs no handlers, with the tracer's own around it. They are safe in a signal handler. */
pid_t mt_lifecycle_fork(pid_t (*bare_fork)(void));

/* The calling thread is in daemon(), whose parent half exits unseen. */
void mt_lifecycle_set_daemonizing(bool daemonizing);
