#include "tracer/leaks/gate.h"

#include "common/syscall.h"
#include "tracer/aside.h"
#include "tracer/tracer.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>

#define NOBODY_MAY_WAIT ((struct mt_halted *)1)
#define PATIENCE_NS UINT64_C(2000000000)

/* Sequentially consistent: a thread raises `moving` and then reads the state; the scanner does the reverse.
 */
_Atomic enum mt_gate_state mt_gate_state;
static MT_CACHE_ALIGNED _Atomic unsigned moving;
static _Thread_local unsigned own_moves __attribute__((tls_model("initial-exec")));
static _Atomic(struct mt_halted *) halted = NOBODY_MAY_WAIT;

void mt_gate_wait_as(struct mt_halted *self)
{
    self->tid = (int)MT_SYSCALL(SYS_gettid);
    self->descriptor = (uintptr_t)pthread_self();
    self->next = halted;
    do {
        if (self->next == NOBODY_MAY_WAIT)
            return;
    } while (!atomic_compare_exchange_weak(&halted, &self->next, self));
    while (!self->released)
        MT_SYSCALL(SYS_futex, &self->released, FUTEX_WAIT_PRIVATE, 0);
}

static MT_NOINLINE void wait_below_caller(void)
{
    struct mt_halted self = {.stack = (uintptr_t)__builtin_frame_address(0)};
    uint64_t all = UINT64_MAX, before = 0;
    MT_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    mt_gate_wait_as(&self);
    MT_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

MT_COLD void mt_gate_wait(void)
{
    if (own_moves || mt_thread.aside)
        return;
    __builtin_unwind_init(); /* puts the callee-saved registers in this frame */
    wait_below_caller();
    __asm__ volatile(""); /* a tail call would take them out again */
}

void mt_gate_begin_move(void)
{
    while (!own_moves) {
        moving++;
        if (mt_gate_state == MT_GATE_OPEN || mt_thread.aside)
            break;
        moving--;
        mt_gate_wait();
    }
    own_moves++;
}

void mt_gate_end_move(void)
{
    if (--own_moves == 0)
        moving--;
}

bool mt_gate_close(void)
{
    halted = NULL;
    mt_gate_state = MT_GATE_CLOSED_TO_MOVES;
    /* A signal handler may have interrupted this thread's own move. */
    unsigned own = own_moves > 0;
    uint64_t deadline_ns = mt_tracer_now_ns() + PATIENCE_NS;
    bool drained;
    while (!(drained = moving <= own) && mt_tracer_now_ns() < deadline_ns)
        mt_aside_nap();
    mt_gate_state = MT_GATE_CLOSED;
    return drained && !own;
}

void mt_gate_open(void)
{
    mt_gate_state = MT_GATE_OPEN;
    for (struct mt_halted *thread = atomic_exchange(&halted, NOBODY_MAY_WAIT), *next; thread; thread = next) {
        next = thread->next;
        thread->released = true;
        MT_SYSCALL(SYS_futex, &thread->released, FUTEX_WAKE_PRIVATE, 1);
    }
}

const struct mt_halted *mt_gate_halted(void)
{
    return halted;
}

void mt_gate_after_fork(void)
{
    mt_gate_state = MT_GATE_OPEN;
    halted = NOBODY_MAY_WAIT;
    moving = own_moves > 0;
}
