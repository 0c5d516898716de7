/* syscall.h: system calls that leave errno alone, are no cancellation points and bypass interposed wrappers.
 */
#pragma once

#include "arch/cpu.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* MT_SYSCALL(SYS_name, arguments...) returns the result, or a negative errno. */
#define MT_SYSCALL(...) MT_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define MT_SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
    mt_arch_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
