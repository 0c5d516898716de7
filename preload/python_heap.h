/* python_heap.h: records what Python's own allocator hands out, as the heap `python`. */
#pragma once

#include "tracer/process/mappings.h"

#include <link.h>

/* For a Python that came with the program. */
void mt_python_heap_start(void);

/* For each anonymous mapping that `module` makes. That allocator's own are no blocks. */
enum mt_mapping_kind mt_python_heap_note_mapping(const struct link_map *module, size_t bytes, int flags);
