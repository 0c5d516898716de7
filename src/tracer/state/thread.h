/* thread.h: all of the tracer's thread-local state. It is carved out of every thread's stack, so it is small.
 */
#pragma once

#include "arch/countdown.h"

#include <stdbool.h>
#include <stdint.h>

struct mt_thread {
    /* The sampler. With zeros, every allocation goes down the slow path. */
    struct mt_countdown left; /* before the slow path */
    uint64_t gap_beyond;      /* bytes from the end of `left` to the next sample */
    uint64_t interval;        /* under which the gap was drawn; 0 for "every call" */
    uint64_t random;          /* 0 until the first gap is drawn */
    uint32_t stride;          /* the calls between two looks at the clock */
    uint32_t looked_ms;       /* the last look */
    bool has_call_gap;        /* when sampling by object: `left` has one */

    /* The last block recorded. While `left.bytes` still equals `gap_after_last`, nothing was allocated since.
     */
    uint64_t last_id, gap_after_last;

    struct mt_writer *writer;
    uint32_t serial, tid;

    /* [stack_low, stack_high) is known to be readable. Nothing below stack_floor is this thread's stack. */
    uintptr_t stack_low, stack_high, stack_floor;

    bool on_private_stack;
    bool frees_unknown_block; /* the free under way found no live block */
    bool in_allocator;        /* inside an allocator that calls its own entry points through the hooks */
};

extern MT_HIDDEN MT_THREAD_LOCAL struct mt_thread mt_thread;
