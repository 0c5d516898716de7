/* memory_lock.h: mlockall() for the program's mappings alone. The kernel's own would count the tracer's large
 * reservations against RLIMIT_MEMLOCK or, with privilege, make them resident. */
#pragma once

/* Returns 0 or a negative errno. */
int mt_memory_lock_all(int flags);
