/* halt.h: brings the process's other threads to the gate, without ptrace. Must run aside. */
#pragma once

#include "tracer/leaks/array.h"
#include "tracer/leaks/gate.h"

#include <signal.h>

struct mt_other_thread {
    int tid;
    const struct mt_halted *halted; /* NULL if it could not be halted, or has ended */
    bool settled, ended, signalled;
    unsigned times_asleep;
};

struct mt_halt {
    struct mt_array threads; /* of struct mt_other_thread, by rising tid */
    bool caught_in_move;
    bool has_handler;
    struct sigaction displaced;
};

/* Returns 0, -ENOMEM, or another error if /proc does not list the threads. Either way, end it. */
int mt_halt_begin(struct mt_halt *halt);
void mt_halt_end(struct mt_halt *halt);

/* NULL if there is none. */
struct mt_other_thread *mt_halt_find(const struct mt_halt *halt, int tid);
