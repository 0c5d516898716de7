/* marks.h: the times of the run's marks, whoever made them, until they are condensed. The header's ring has
 * only the latest, so recording threads copy them. Those it misses had no event of this process between them.
 */
#pragma once

#include <stdint.h>

/* Cheap if there is no new mark. Safe in any thread and in a signal handler. */
void mt_marks_collect(void);

/* Marks are numbered through the run. They are only nearly in order of time. */
uint64_t mt_marks_oldest(void);
uint64_t mt_marks_end(void);

/* 0, or an older mark's time, if this one was missed. */
uint64_t mt_marks_time(uint64_t number);
