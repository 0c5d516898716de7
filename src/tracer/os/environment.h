/* environment.h: the environment. It does without getenv() and setenv(): `environ` is not
 * set during the first calls, setenv() allocates, and bash defines both for itself. */
#pragma once

const char *mt_environment_get(const char *name);

/* Sets MEMTRACE_RUN and makes the tracer's entry in LD_PRELOAD absolute, so that children join the run
 * wherever they start. Call once libc has set `environ`. Must run on the private stack. */
void mt_environment_export_run(void);
