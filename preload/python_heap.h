/* python_heap.h: records what Python's own allocator hands out, as the heap `python`. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* For each anonymous mapping that `module` makes. Returns whether it is memory of that allocator. */
bool mt_python_heap_note_mapping(const struct link_map *module, size_t bytes, int flags);
