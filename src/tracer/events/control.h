/* control.h: stopping and starting the recording of allocations, from inside the process or through the
 * trace. */
#pragma once

#include <stdbool.h>

/* Applies the options `paused` and `signal`. */
void mt_control_start(void);

/* Takes in any new `memtrace start` or `stop`. */
bool mt_control_is_paused(void);

void mt_control_set_paused(bool paused);
