/* merge_round.h: one round of merging, in small pieces of work. It takes a census, adds the oldest ended
 * processes to the totals, writes these anew, commits them in one step, and then frees the pages.
 * Before its commit a round changes nothing that others use, and of two that began with the same totals only
 * one can commit. So no process ever waits for another's round, which may be stopped or killed anywhere. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* NULL if there is no memory. */
struct mt_merge_round *mt_merge_round_begin(void);

/* Works until about this time. Returns 1 if there is more to do, 0 if not, or a negative errno. */
int mt_merge_round_advance(struct mt_merge_round *round, uint64_t deadline_ns);

/* For a process that is about to end: leaves out long histories, and all that is not begun by this time. */
void mt_merge_round_hurry(struct mt_merge_round *round, uint64_t last_start_ns);

/* Whether hurrying left work that another round could do at once. */
bool mt_merge_round_was_cut_short(const struct mt_merge_round *round);

void mt_merge_round_end(struct mt_merge_round *round);
