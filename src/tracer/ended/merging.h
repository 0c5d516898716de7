/* merging.h: keeps all ended processes together within one max_size, by merging the oldest. */
#pragma once

/* These do a slice of the work, if any is due. All but the first must run on the private stack. */
void mt_merging_keep_up_after_forking(void);
void mt_merging_keep_up_after_sealing(void);

/* Before an exit or exec: brings this process's round, if it has one, to an end. */
void mt_merging_finish(void);
