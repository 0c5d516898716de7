/* pause_by_ptrace.c: a process cannot trace its own threads, so each ptrace call here runs in the helper. */
#include "tracer/leaks/pause_threads.h"

#include "common/syscall.h"
#include "tracer/libc/thread_layout.h"
#include "tracer/os/memory.h"
#include "tracer/state/tracer.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* Work on the private stack holds the tracer's locks, and hides where the thread's own stack ends. */
static bool is_on_private_stack(const struct mt_arch_tracee *tracee)
{
    uintptr_t flag = mt_arch_tracee_descriptor(tracee) +
                     ((uintptr_t)&mt_thread.on_private_stack - mt_thread_layout_own_descriptor());
    return mt_memory_is_readable(flag & -sizeof flag) && *(const bool *)flag;
}

static void look_for_stop(struct mt_other_thread *thread)
{
    int status = 0;
    long found = MT_SYSCALL(SYS_wait4, thread->tid, &status, __WALL | WNOHANG, NULL);
    if (found == 0) {
        MT_SYSCALL(SYS_ptrace, PTRACE_INTERRUPT, thread->tid, 0, 0);
        return;
    }
    int held_signal = status >> 16 ? 0 : WSTOPSIG(status);
    if (found < 0 || !WIFSTOPPED(status) || mt_arch_tracee_read(thread->tid, &thread->tracee) < 0) {
        thread->ptrace = MT_PTRACE_REFUSED; /* it is ending */
    } else if (is_on_private_stack(&thread->tracee)) {
        MT_SYSCALL(SYS_ptrace, PTRACE_DETACH, thread->tid, 0, held_signal);
        thread->ptrace = MT_PTRACE_UNTRIED;
    } else {
        thread->ptrace = MT_PTRACE_STOPPED;
        thread->held_signal = held_signal;
        thread->settled = true;
    }
}

static void seize(struct mt_other_thread *thread, uint64_t now_ns)
{
    bool is_seized = MT_SYSCALL(SYS_ptrace, PTRACE_SEIZE, thread->tid, 0, 0) == 0;
    thread->ptrace = is_seized ? MT_PTRACE_SEIZED : MT_PTRACE_REFUSED;
    thread->seized_ns = now_ns;
}

static void advance(void *argument)
{
    struct mt_thread_pause *pause = argument;
    struct mt_other_thread *thread = pause->threads.items;
    for (size_t i = 0; i < pause->threads.count; i++, thread++) {
        if (thread->ptrace == MT_PTRACE_UNTRIED && !thread->settled)
            seize(thread, pause->waited_ns);
        if (thread->ptrace == MT_PTRACE_SEIZED &&
            (mt_arch_tracee_glimpse(thread->tid, &thread->tracee) ||
             pause->waited_ns - thread->seized_ns > MT_GLIMPSE_PATIENCE_NS))
            thread->ptrace = MT_PTRACE_ASKED;
        if (thread->ptrace == MT_PTRACE_ASKED)
            look_for_stop(thread);
    }
}

static void start_helper(struct mt_thread_pause *pause)
{
    pause->tried_helper = true;
    /* Yama lets only ancestors trace a process, and those that it names. Without Yama this fails harmlessly.
     */
    if (mt_helper_process_start(&pause->helper) == 0)
        MT_SYSCALL(SYS_prctl, PR_SET_PTRACER, pause->helper.pid);
}

void mt_pause_by_ptrace_advance(struct mt_thread_pause *pause)
{
    if (!pause->tried_helper)
        start_helper(pause);
    if (mt_helper_process_run(&pause->helper, advance, pause))
        return;
    /* The helper's end has let all of its threads go. */
    struct mt_other_thread *thread = pause->threads.items;
    for (size_t i = 0; i < pause->threads.count; i++, thread++) {
        thread->settled &= thread->ptrace != MT_PTRACE_STOPPED || thread->at_barrier;
        thread->ptrace = MT_PTRACE_REFUSED;
    }
}

static void let_go(void *argument)
{
    const struct mt_thread_pause *pause = argument;
    const struct mt_other_thread *thread = pause->threads.items;
    for (size_t i = 0; i < pause->threads.count; i++, thread++) {
        if (thread->ptrace != MT_PTRACE_STOPPED)
            continue;
        if (pause->for_good) {
            MT_SYSCALL(SYS_ptrace, PTRACE_SETSIGMASK, thread->tid, sizeof(uint64_t), &(uint64_t){UINT64_MAX});
            mt_arch_tracee_park(thread->tid, &thread->tracee);
        } else {
            mt_arch_tracee_restart_wait(thread->tid, &thread->tracee);
        }
        MT_SYSCALL(SYS_ptrace, PTRACE_DETACH, thread->tid, 0, pause->for_good ? 0 : thread->held_signal);
    }
}

void mt_pause_by_ptrace_end(struct mt_thread_pause *pause)
{
    mt_helper_process_run(&pause->helper, let_go, pause);
    mt_helper_process_end(&pause->helper);
}
