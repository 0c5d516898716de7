/* triggers.h: the occasions for a snapshot: the program's call, its exit, its size, and `memtrace snapshot`.
 * That command leaves a request in the trace's header. A process that allocates finds it there. One that does
 * not is woken, through ptrace or else by SIGURG, to start a thread of the tracer's that answers it. */
#pragma once

/* Call once, at start-up. */
void mt_triggers_start(void);

/* For hooks, after an allocation. `new_block` may be NULL. */
void mt_triggers_poll(const void *new_block);

/* memtrace_snapshot(). */
void mt_triggers_call(const char *name);

/* As the program begins to exit. `through` is as in struct mt_survey. */
void mt_triggers_exit(const void *through);

/* Before the process ends, so that whoever waited for it finds its snapshots. */
void mt_triggers_finish(void);
