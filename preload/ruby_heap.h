/* ruby_heap.h: records Ruby's objects, as the heap `ruby`. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Both need the GVL, and a VM that is up. */
void mt_ruby_heap_start(void);
void mt_ruby_heap_stop(void);

/* Whether `module` is a Ruby whose objects are recorded in place of its mappings. */
bool mt_ruby_heap_has_mappings_of(const struct link_map *module);
