/* thinning.h: shrinks the live table in `auto` mode without bias.
 * A sample taken with chance p is kept with chance p'/p, where p' is its chance at a coarser interval. The
 * survivors are then just what that interval would have sampled, so large blocks stay certain. */
#pragma once

#include "tracer/events/writer.h"

/* Leaves about `wanted` samples, and returns the level that they now have at least. Must run on the private
 * stack. */
unsigned mt_thinning_run(struct mt_writer *writer, size_t wanted);

static inline uint64_t mt_level_interval(unsigned level)
{
    return level ? UINT64_C(1) << level : 0;
}
