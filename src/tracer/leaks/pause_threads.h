/* pause_threads.h: stops the process's other threads for a scan, and learns their registers.
 *
 * ptrace, from a helper process, comes first: it works whatever signals a thread blocks, and needs none of
 * its stack. Where it is forbidden, as under a debugger, a signal brings the thread to the barrier. Must run
 * on the private stack. */
#pragma once

#include "tracer/leaks/array.h"
#include "tracer/leaks/barrier.h"
#include "tracer/os/helper_process.h"

#include <signal.h>

struct mt_other_thread {
    int tid;
    bool settled, ended;
    const struct mt_paused_thread *at_barrier; /* or NULL */

    enum mt_ptrace_state {
        MT_PTRACE_UNTRIED,
        MT_PTRACE_REFUSED,
        MT_PTRACE_SEIZED,
        MT_PTRACE_ASKED,
        MT_PTRACE_STOPPED
    } ptrace;
    uint64_t seized_ns; /* into the pause */
    int held_signal;    /* that was being delivered when it stopped */
    struct mt_arch_tracee tracee;

    bool signalled;
    unsigned times_asleep;
};

struct mt_thread_pause {
    struct mt_array threads; /* of struct mt_other_thread, by rising tid */
    int own_tid;
    bool for_good, caught_in_move;
    uint64_t waited_ns; /* for the threads to settle, so far */

    struct mt_helper_process helper;
    bool tried_helper;

    bool has_handler;
    struct sigaction displaced;
};

/* With `for_good` the process is about to end, and the threads need never run again. Returns 0, -ENOMEM, or
 * another error if /proc does not list the threads. Either way, resume them or end the process. */
int mt_pause_threads(struct mt_thread_pause *pause, bool for_good);
void mt_resume_threads(struct mt_thread_pause *pause);

/* NULL if there is none. */
struct mt_other_thread *mt_thread_pause_find(const struct mt_thread_pause *pause, int tid);

static inline bool mt_other_thread_is_paused(const struct mt_other_thread *thread)
{
    return thread->at_barrier || thread->ptrace == MT_PTRACE_STOPPED;
}

/* Of one that is paused. */
static inline uintptr_t mt_other_thread_descriptor(const struct mt_other_thread *thread)
{
    return thread->at_barrier ? thread->at_barrier->descriptor : mt_arch_tracee_descriptor(&thread->tracee);
}

/* The program has made a coroutine whose stack has this size. */
void mt_pause_by_signal_note_stack(size_t bytes);

/* For pause_threads.c. Each `advance` takes the threads that are not settled one step further. */

void mt_pause_by_ptrace_advance(struct mt_thread_pause *pause);
void mt_pause_by_ptrace_end(struct mt_thread_pause *pause);

void mt_pause_by_signal_advance(struct mt_thread_pause *pause);
void mt_pause_by_signal_end(struct mt_thread_pause *pause);
