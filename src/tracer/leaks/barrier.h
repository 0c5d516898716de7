/* gate.h: where threads wait while a scan runs, and what keeps a scan from starting in the middle of a move.
 *
 * A block that is being resized is in no table, so what it holds would look lost. The scanner therefore first
 * lets the moves under way finish, with no thread halted that might hold an allocator's lock. Only then does
 * it halt threads: by a signal or, if they block that, at their next call to the allocator. */
#pragma once

#include "tracer/arch.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A thread that waits at the gate. This lies on its stack. */
struct mt_halted {
    struct mt_halted *next;
    _Atomic uint32_t released;
    int tid;
    uintptr_t descriptor; /* its pthread_t */
    uintptr_t stack;      /* the lowest address in use */
    struct mt_range registers[MT_REGISTER_RANGES];
};

enum mt_gate_state { MT_GATE_OPEN, MT_GATE_CLOSED_TO_MOVES, MT_GATE_CLOSED };
extern MT_HIDDEN _Atomic enum mt_gate_state mt_gate_state;

/* Waits until the gate opens. The caller blocks signals and fills in `stack` and `registers`. */
void mt_gate_wait_as(struct mt_halted *self);
void mt_gate_wait(void);

/* Relaxed: a thread that sees the gate close late counts as one that could not be halted. */
MT_INLINE void mt_gate_pass(void)
{
    if (MT_UNLIKELY(atomic_load_explicit(&mt_gate_state, memory_order_relaxed) == MT_GATE_CLOSED))
        mt_gate_wait();
}

/* These nest. */
void mt_gate_begin_move(void);
void mt_gate_end_move(void);

/* For the scanner. Returns false if some move did not end in time. */
bool mt_gate_close(void);
void mt_gate_open(void);

/* The latest arrival. The list behind it stays as it is until the gate opens. */
const struct mt_halted *mt_gate_halted(void);

void mt_gate_after_fork(void);
