/* bounds.h: which addresses a stack walk may read. pthread_getattr_np() allocates and locks, and knows
 * nothing of coroutines, so pages are tested by asking the kernel to read them. A thread's own stack is
 * tested once. */
#pragma once

#include "tracer/thread.h"

bool mt_bounds_is_readable(uintptr_t address);

/* Whether all pages from `from`'s up to, but not including, `to` can be read. Gives up on long ranges. */
bool mt_bounds_are_readable(uintptr_t from, uintptr_t to);

bool mt_bounds_extend_own_stack(uintptr_t address);

/* If so, everything from `address` up to mt_thread.stack_high can be read. */
MT_INLINE bool mt_bounds_is_on_own_stack(uintptr_t address)
{
    return MT_LIKELY(address >= mt_thread.stack_low && address < mt_thread.stack_high) ||
           mt_bounds_extend_own_stack(address);
}
