#include "tracer/leaks/barrier.h"

#include "common/clock.h"
#include "common/syscall.h"
#include "tracer/libc/thread_layout.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <linux/futex.h>
#include <signal.h>

#define NOBODY_MAY_WAIT ((struct mt_paused_thread *)1)
#define PATIENCE_NS UINT64_C(2000000000)

/* Sequentially consistent: a thread raises `moving` and then reads the state; the scanner does the reverse.
 */
_Atomic enum mt_barrier_state mt_barrier_state;
static MT_CACHE_ALIGNED _Atomic unsigned moving;
static MT_THREAD_LOCAL unsigned own_moves;
static _Atomic(struct mt_paused_thread *) paused = NOBODY_MAY_WAIT;

void mt_barrier_wait_as(struct mt_paused_thread *self)
{
    self->tid = (int)MT_SYSCALL(SYS_gettid);
    self->descriptor = mt_thread_layout_own_descriptor();
    self->next = paused;
    do {
        if (self->next == NOBODY_MAY_WAIT)
            return;
    } while (!atomic_compare_exchange_weak(&paused, &self->next, self));
    while (!self->released)
        MT_SYSCALL(SYS_futex, &self->released, FUTEX_WAIT_PRIVATE, 0);
}

static MT_NOINLINE void wait_below_caller(void)
{
    struct mt_paused_thread self = {.context.stack = (uintptr_t)__builtin_frame_address(0)};
    mt_arch_capture(&self.context.frame);
    uint64_t all = UINT64_MAX, before = 0;
    MT_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    mt_barrier_wait_as(&self);
    MT_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

MT_COLD void mt_barrier_wait(void)
{
    if (own_moves || mt_thread.on_private_stack)
        return;
    __builtin_unwind_init(); /* puts the callee-saved registers in this frame */
    wait_below_caller();
    __asm__ volatile(""); /* a tail call would take them out again */
}

void mt_barrier_begin_move(void)
{
    while (!own_moves) {
        moving++;
        if (mt_barrier_state == MT_BARRIER_OPEN || mt_thread.on_private_stack)
            break;
        moving--;
        mt_barrier_wait();
    }
    own_moves++;
}

void mt_barrier_end_move(void)
{
    if (--own_moves == 0)
        moving--;
}

bool mt_barrier_is_in_move(void)
{
    return own_moves;
}

bool mt_barrier_close(void)
{
    paused = NULL;
    mt_barrier_state = MT_BARRIER_CLOSED_TO_MOVES;
    /* A signal handler may have interrupted this thread's own move. */
    unsigned own = own_moves > 0;
    uint64_t deadline_ns = mt_tracer_now_ns() + PATIENCE_NS;
    bool drained;
    while (!(drained = moving <= own) && mt_tracer_now_ns() < deadline_ns)
        mt_nap(MT_SHORT_NAP_NS);
    mt_barrier_state = MT_BARRIER_CLOSED;
    return drained && !own;
}

void mt_barrier_open(void)
{
    mt_barrier_state = MT_BARRIER_OPEN;
    for (struct mt_paused_thread *thread = atomic_exchange(&paused, NOBODY_MAY_WAIT), *next; thread;
         thread = next) {
        next = thread->next;
        thread->released = true;
        MT_SYSCALL(SYS_futex, &thread->released, FUTEX_WAKE_PRIVATE, 1);
    }
}

const struct mt_paused_thread *mt_barrier_waiting(void)
{
    return paused;
}

static void reset_after_fork(void)
{
    mt_barrier_state = MT_BARRIER_OPEN;
    paused = NOBODY_MAY_WAIT;
    moving = own_moves > 0;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);
