/* auto_mode.h: `auto` mode. After the first allocations of a process and its forks, which are all recorded,
 * it keeps the interval as fine as the measured cost of a sample and the live table's budget allow. */
#pragma once

#include "tracer/events/writer.h"

/* Reviews the interval if that is due, even though no sample has come. Takes CLOCK_MONOTONIC_COARSE. */
void mt_auto_mode_keep_pace(uint64_t coarse_ns);

/* Around the recording of each sample. The first returns what the second takes. */
uint64_t mt_auto_mode_begin(const struct mt_writer *writer, mt_sampling sampling);
void mt_auto_mode_end(struct mt_writer *writer, uint64_t size, unsigned sample_level, uint64_t begun_ns);
