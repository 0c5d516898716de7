/* roots.h: the roots that belong to no thread: modules' data, the program's own mappings, and the blocks and
 * regions that were declared to be roots. The tracer's memory and the allocator's are left out. */
#pragma once

#include "tracer/leaks/marker.h"

/* Must run on the private stack, with the other threads paused. */
void mt_roots_mark(struct mt_marker *marker);

/* Regions that the program declares. One is removed with the values that added it. */
void mt_roots_add_region(uintptr_t start, size_t bytes);
void mt_roots_remove_region(uintptr_t start, size_t bytes);
