/* wake_process.h: makes an idle traced process look for a request in its trace. arch/wake.h tells how. */
#pragma once

#include "trace/contents.h"

#include <sys/types.h>

/* `pid` is the one that the caller knows it by. Returns 0, -EAGAIN if it is worth trying again, -EBUSY if the
 * process is stopped, or why ptrace failed. */
int mt_wake_by_ptrace(pid_t pid, uint64_t address, uint64_t run_id);
