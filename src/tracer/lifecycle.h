/* lifecycle.h: start-up, fork, exec and exit. The tracer starts at the first call and never shuts down:
 * libraries allocate before any constructor and free after any destructor. */
#pragma once

#include "tracer/tracer.h"

/* Call once, aside, while malloc is the tracer's own. */
void mt_lifecycle_start(void);

/* Once libc is fully set up. */
void mt_lifecycle_construct(void);

bool mt_lifecycle_recover(void);

/* Call before recording anything. In a child made without fork handlers, this is where it joins the run. */
MT_INLINE bool mt_lifecycle_is_tracing(void)
{
    return MT_LIKELY(mt_tracer_is_on()) || mt_lifecycle_recover();
}

/* Calls a fork that runs no handlers, with the tracer's own around it. They are safe in a signal handler. */
pid_t mt_lifecycle_fork(pid_t (*bare_fork)(void));

/* These do nothing in a vfork child, which shares its parent's state. */
void mt_lifecycle_exit(int status);
void mt_lifecycle_exec(const char *path);
void mt_lifecycle_go_on(void); /* the ending that was announced did not happen */

/* Before setuid or chroot. */
void mt_lifecycle_confine(void);

/* The calling thread is in daemon(), whose parent half exits unseen. */
void mt_lifecycle_set_daemonizing(bool daemonizing);
