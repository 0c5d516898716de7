/* ruby_heap.h: records Ruby's objects, as the heap `ruby`. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* Both need the GVL, and a VM that is up. */
void mt_ruby_heap_start(void);
void mt_ruby_heap_stop(void);

/* Whether an anonymous mapping that `module` makes is for objects that are recorded. */
bool mt_ruby_heap_has_mapping(const struct link_map *module, size_t bytes, int protection);
