#include "tracer/live/live_block.h"

#include "tracer/state/after_fork.h"

bool mt_births_are_kept;

MT_KEPT_AFTER_FORK(mt_births_are_kept);
