/* condense.h: keeps this process's part of the trace within max_size. docs/bounded.md says how.
 * There is no helper thread: those that write history take turns at condensing it. */
#pragma once

/* Call aside, after sealing a piece of events. Does a slice of the work, if any is due. */
void mt_condense_keep_up(void);

/* No condensing happens from here on. */
void mt_condense_stop(void);

/* In a forked child, which starts afresh. */
void mt_condense_after_fork(void);
