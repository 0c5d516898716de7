/* condense.h: keeps this process's part of the trace within max_size. docs/internals/tracer.md says how.
 * There is no helper thread: those that write history take turns at condensing it. */
#pragma once

/* Call on the private stack, before sealing a piece of events. Does a slice of the work, if any is due. */
void mt_condense_keep_up(void);

/* Between these two calls no slice begins, and no thread waits for one. */
void mt_condense_suspend(void);
void mt_condense_resume(void);
