/* example_stacks.h: picks a few of a process's stacks, at random by their weight. Whatever has a noticeable
 * share of a heap, in bytes or blocks, is then almost surely on the way to one of them: of all that was
 * allocated, of what was held over time, at the peak or at the end. */
#pragma once

#include "trace/contents.h"

/* Returns node ids (uint32_t) in rising order: up to `count` for each heap and measure, and those of all
 * blocks that remain if the process was scanned for leaks. The choice is the same each time. */
GArray *mt_example_stacks(struct mt_trace *trace, const struct mt_image *image, unsigned count);
