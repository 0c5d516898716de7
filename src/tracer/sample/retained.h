/* retained.h: the process's own estimate of its malloc heap, for memtrace_retained_bytes(). */
#pragma once

#include <stddef.h>

/* Visits every recorded block. As in reports, the estimated part stays within what the process can hold. */
size_t mt_retained_bytes(void);
