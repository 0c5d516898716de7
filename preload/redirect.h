/* redirect.h: points libc's own symbols, and the allocator's, at hooks, for lookups that skip the tracer. */
#pragma once

#include <stdbool.h>

/* Whether this process records calls to malloc. */
bool mt_redirect_is_wanted(void);

/* Does its work once. */
void mt_redirect_to_hooks(void);
