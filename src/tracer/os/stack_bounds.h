/* stack_bounds.h: which addresses a stack walk may read. pthread_getattr_np() allocates and locks, and knows
 * nothing of coroutines, so pages are tested by asking the kernel to read them. A thread's own stack is
 * tested once. */
#pragma once

#include "tracer/state/thread.h"

bool mt_stack_bounds_extend(uintptr_t address);

/* If so, everything from `address` up to mt_thread.stack_high can be read. */
MT_INLINE bool mt_stack_bounds_contain(uintptr_t address)
{
    return MT_LIKELY(address >= mt_thread.stack_low && address < mt_thread.stack_high) ||
           mt_stack_bounds_extend(address);
}
