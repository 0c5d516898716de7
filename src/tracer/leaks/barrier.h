/* barrier.h: where threads wait while a scan runs, and what keeps a scan from starting in the middle of a
 * move.
 *
 * A block that is being resized is in no table, so what it holds would look lost. The scanner therefore first
 * lets the moves under way finish, with no thread paused that might hold an allocator's lock. Only then does
 * it pause threads: see pause_threads.h. Those that call the allocator meanwhile wait here. */
#pragma once

#include "arch/cpu.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A thread that waits at the barrier. This lies on its stack. */
struct mt_paused_thread {
    struct mt_paused_thread *next;
    _Atomic uint32_t released;
    int tid;
    uintptr_t descriptor; /* its pthread_t */
    struct mt_thread_context context;
};

enum mt_barrier_state { MT_BARRIER_OPEN, MT_BARRIER_CLOSED_TO_MOVES, MT_BARRIER_CLOSED };
extern MT_HIDDEN _Atomic enum mt_barrier_state mt_barrier_state;

/* Waits until the barrier opens. The caller blocks signals and fills in `context`. */
void mt_barrier_wait_as(struct mt_paused_thread *self);
void mt_barrier_wait(void);

/* Relaxed: a thread that sees the barrier close late counts as one that could not be paused. */
MT_INLINE void mt_barrier_pass(void)
{
    if (MT_UNLIKELY(atomic_load_explicit(&mt_barrier_state, memory_order_relaxed) == MT_BARRIER_CLOSED))
        mt_barrier_wait();
}

/* These nest. */
void mt_barrier_begin_move(void);
void mt_barrier_end_move(void);
bool mt_barrier_is_in_move(void);

/* For the scanner. Returns false if some move did not end in time. */
bool mt_barrier_close(void);
void mt_barrier_open(void);

/* The latest arrival. The list behind it stays as it is until the barrier opens. */
const struct mt_paused_thread *mt_barrier_waiting(void);
