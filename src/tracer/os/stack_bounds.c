#include "tracer/os/stack_bounds.h"

#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/libc/loader.h"
#include "tracer/libc/thread_layout.h"
#include "tracer/os/memory.h"

#include <stdatomic.h>

enum { LONGEST_GROWTH_BYTES = 16 << 20 };

static uintptr_t top_of_own_stack(uintptr_t address)
{
    uintptr_t thread_top = mt_thread_layout_stack_top(mt_thread_layout_own_descriptor()),
              first_stack = mt_loader_first_stack_top();
    if (MT_SYSCALL(SYS_gettid) != MT_SYSCALL(SYS_getpid))
        return thread_top;
    /* In a child that another thread forked, that thread is the first. */
    return address < thread_top && thread_top - address < LONGEST_GROWTH_BYTES &&
                   mt_memory_first_unreadable(address, thread_top) >= thread_top
               ? thread_top
               : first_stack;
}

bool mt_stack_bounds_extend(uintptr_t address)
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
    uintptr_t hole = mt_memory_first_unreadable(address, thread->stack_low);
    if (hole < thread->stack_low) {
        thread->stack_floor = hole;
        return false;
    }
    thread->stack_low = mt_page_round_down(address);
    return true;
}
