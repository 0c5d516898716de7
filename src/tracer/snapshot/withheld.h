/* withheld.h: memory that the program keeps from its children with MADV_DONTFORK or MADV_WIPEONFORK. It may
 * have the only pointer to a block, so it is carried into the copy by hand. */
#pragma once

#include "tracer/leaks/array.h"

#include <stdint.h>

/* After any madvise() has succeeded. */
void mt_withheld_note(uintptr_t start, size_t bytes, int advice);

/* With the threads paused. Returns false if there is too much of it. Either way, free `pages`. */
bool mt_withheld_save(struct mt_array *pages);

/* In the copy, before anything is mapped into the holes. */
void mt_withheld_restore(const struct mt_array *pages);
