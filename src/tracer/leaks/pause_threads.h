/* pause_threads.h: brings the process's other threads to the barrier, without ptrace. Must run on the private
 * stack. */
#pragma once

#include "tracer/leaks/array.h"
#include "tracer/leaks/barrier.h"

#include <signal.h>

struct mt_other_thread {
    int tid;
    const struct mt_paused_thread *paused; /* NULL if it could not be paused, or has ended */
    bool settled, ended, signalled;
    unsigned times_asleep;
};

struct mt_thread_pause {
    struct mt_array threads; /* of struct mt_other_thread, by rising tid */
    bool caught_in_move;
    bool has_handler;
    struct sigaction displaced;
};

/* Returns 0, -ENOMEM, or another error if /proc does not list the threads. Either way, end it. */
int mt_pause_threads(struct mt_thread_pause *pause);
void mt_resume_threads(struct mt_thread_pause *pause);

/* NULL if there is none. */
struct mt_other_thread *mt_thread_pause_find(const struct mt_thread_pause *pause, int tid);
