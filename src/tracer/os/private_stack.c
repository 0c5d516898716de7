#include "tracer/aside.h"

#include "common/syscall.h"
#include "tracer/arch.h"
#include "tracer/memory.h"
#include "tracer/thread.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum {
    STACK_BYTES = 128 << 10,
    MOST_STACKS = 4096,
    NAP_NS = 50000,
    MOST_NAPS = 4000,
    MOST_FORK_NAPS = 20000
};

static struct stack {
    _Atomic bool taken;
    char *memory;
} stacks[MOST_STACKS];

/* So that the tracer can say why it has no memory. */
static _Alignas(16) char first_stack[STACK_BYTES];

/* Sequentially consistent: a thread raises `working` and then reads `forking`; fork does the reverse. */
static _Atomic unsigned working, forking;
static _Thread_local bool is_forking __attribute__((tls_model("initial-exec")));

void mt_aside_nap(void)
{
    struct timespec length = {.tv_nsec = NAP_NS};
    MT_SYSCALL(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &length, NULL);
}

/* Like malloc itself, this holds still during a fork. The wait is bounded, since this thread may hold a lock
 * that the fork is about to take. */
static void begin_work(void)
{
    working++;
    for (unsigned naps = 0; forking && !is_forking && naps < MOST_NAPS; naps++) {
        working--;
        while (forking && ++naps < MOST_NAPS)
            mt_aside_nap();
        working++;
    }
}

static struct stack *take_stack(void)
{
    for (struct stack *stack = stacks; stack < stacks + MOST_STACKS; stack++) {
        if (stack->taken || atomic_exchange(&stack->taken, true))
            continue;
        if (!stack->memory)
            stack->memory = stack == stacks ? first_stack : mt_memory_map(STACK_BYTES);
        if (stack->memory)
            return stack;
        stack->taken = false;
        break;
    }
    return NULL;
}

bool mt_aside_run(void (*work)(void *), void *argument)
{
    if (mt_thread.aside) {
        work(argument);
        return true;
    }
    int saved_errno = errno;
    /* A sandbox's SIGSYS handler stands in for system calls: blocking it would kill the program. */
    uint64_t blocked = ~(UINT64_C(1) << (SIGSYS - 1)), before = 0;
    MT_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof blocked);
    begin_work();
    struct stack *stack = take_stack();
    if (stack) {
        mt_thread.aside = true;
        unsigned float_state = mt_arch_float_begin();
        mt_arch_call_on_stack(argument, work, stack->memory + STACK_BYTES);
        mt_arch_float_end(float_state);
        mt_thread.aside = false;
        /* Hands the stack to the exchange in take_stack(). */
        atomic_store_explicit(&stack->taken, false, memory_order_release);
    }
    working--;
    MT_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    errno = saved_errno;
    return stack != NULL;
}

/* Bounded too: a thread may be stuck aside, on a file system that has stopped answering. */
void mt_aside_before_fork(void)
{
    is_forking = true;
    forking++;
    for (unsigned naps = 0; working && naps < MOST_FORK_NAPS; naps++)
        mt_aside_nap();
}

void mt_aside_after_fork_in_parent(void)
{
    forking--;
    is_forking = false;
}

void mt_aside_after_fork_in_child(void)
{
    for (size_t i = 0; i < MOST_STACKS && (i == 0 || stacks[i].memory); i++)
        stacks[i].taken = false;
    working = forking = 0;
    is_forking = false;
}
