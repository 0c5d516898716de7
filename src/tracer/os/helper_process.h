/* helper_process.h: a short-lived process that shares this one's memory, for what a process cannot do to
 * itself. The program gets no SIGCHLD and no child to reap. Must run on the private stack. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct mt_helper_process {
    int pid;                /* 0 if there is none */
    _Atomic uint32_t state; /* the kernel clears it when the helper ends */
    void (*work)(void *);
    void *argument, *stack;
};

/* Returns 0 or a negative errno. Either way, end it. It must not move meanwhile. */
int mt_helper_process_start(struct mt_helper_process *helper);

/* Waits for `work`, which shares the caller's thread-local data. Returns false if the helper is dead. */
bool mt_helper_process_run(struct mt_helper_process *helper, void (*work)(void *), void *argument);

void mt_helper_process_end(struct mt_helper_process *helper);
