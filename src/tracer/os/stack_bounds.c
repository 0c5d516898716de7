#include "tracer/bounds.h"

#include "common/format.h"
#include "common/syscall.h"

#include <pthread.h>
#include <sys/auxv.h>

enum { LONGEST_RANGE_BYTES = 1 << 20, LONGEST_GROWTH_BYTES = 16 << 20 };

extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)MT_PAGE_BYTES;
}

/* The kernel copies the signal set before it rejects the meaningless first argument. Every sandbox allows
 * this call. */
bool mt_bounds_is_readable(uintptr_t address)
{
    return address >= MT_PAGE_BYTES &&
           MT_SYSCALL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

static uintptr_t first_unreadable(uintptr_t from, uintptr_t to)
{
    uintptr_t page = page_of(from);
    while (page < to && mt_bounds_is_readable(page))
        page += MT_PAGE_BYTES;
    return page;
}

bool mt_bounds_are_readable(uintptr_t from, uintptr_t to)
{
    return to - from <= LONGEST_RANGE_BYTES && first_unreadable(from, to) >= to;
}

/* glibc puts a thread's descriptor at the top of its stack. Only the first thread's lies elsewhere, below. */
static uintptr_t top_of_own_stack(uintptr_t address)
{
    uintptr_t descriptor = (uintptr_t)pthread_self(), first_stack = (uintptr_t)__libc_stack_end;
    if (MT_SYSCALL(SYS_gettid) != MT_SYSCALL(SYS_getpid))
        return descriptor;
    /* In a child that another thread forked, that thread is the first. */
    return address < descriptor && descriptor - address < LONGEST_GROWTH_BYTES &&
                   first_unreadable(address, descriptor) >= descriptor
               ? descriptor
               : first_stack;
}

bool mt_bounds_extend_own_stack(uintptr_t address)
{
    struct mt_thread *thread = &mt_thread;
    if (!thread->stack_high) {
        uintptr_t top = top_of_own_stack(address);
        thread->stack_low = top;
        atomic_signal_fence(memory_order_seq_cst); /* a handler must not see the new top with no bottom */
        thread->stack_high = top;
    }
    if (address >= thread->stack_high || address < thread->stack_floor ||
        thread->stack_low - address > LONGEST_GROWTH_BYTES)
        return false;
    uintptr_t hole = first_unreadable(address, thread->stack_low);
    if (hole < thread->stack_low) {
        thread->stack_floor = hole;
        return false;
    }
    thread->stack_low = page_of(address);
    return true;
}
