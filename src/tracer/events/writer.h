/* writer.h: all that one thread needs to record without touching another's state.
 * Writers pass from dead threads to new ones. A signal handler that interrupts the tracer gets a second
 * writer. */
#pragma once

#include "tracer/live/by_address.h"
#include "tracer/stack/mixed_stack.h"
#include "tracer/stack/recent_stacks.h"
#include "tracer/state/tracer.h"

/* What a reader of the event stream knows at its end. */
struct mt_stream_state {
    uint64_t time_ns, last_freed_id;
    mt_sampling sampling;
    uint32_t heap, last_node, scope, thread_serial;
};

struct mt_writer {
    uintptr_t busy_at; /* the stack frame that is using it, or 0 */
    struct mt_stream events;
    struct mt_stream_state written;
    uint64_t next_id, id_limit;
    uint64_t tick, changes; /* as they were at the last time stamp */
    int patience;           /* events before another thread's stamp calls for a new one */
    uint32_t unloads;
    bool paused;
    bool needs_reset; /* `written` may differ from what was committed */
    unsigned stamps_this_tick, stamps_this_thread;
    struct mt_last_stack last_stack;
    struct mt_mixed_stack *mixed_stack; /* NULL until there is an interpreter */
    struct mt_stream definitions;
    struct mt_by_address_stock stock;
    unsigned untimed_samples; /* since the governor last heard of one */
    char thread_name[16];
    uint64_t name_due_ns;

    struct mt_writer *nested; /* the next one of the same thread */
    struct mt_writer *next;   /* in the list of all */
    _Atomic uint32_t owner_tid;

    struct mt_recent_stacks recent_stacks;
};

struct mt_writer *mt_writer_enter_slow(uintptr_t frame);
void mt_writer_leave_orphan(void);

static inline void mt_writer_forget_last_stack(struct mt_writer *writer)
{
    mt_last_stack_forget(&writer->last_stack);
    if (writer->mixed_stack)
        mt_mixed_stack_forget(writer->mixed_stack);
}

MT_INLINE struct mt_writer *mt_writer_occupy(struct mt_writer *writer, uintptr_t frame)
{
    writer->busy_at = frame;
    /* The fences order the mark against the work, for a signal handler on this thread. */
    atomic_signal_fence(memory_order_seq_cst);
    return writer;
}

/* `frame` is an address in the caller's stack frame. Returns NULL if no writer can be had. */
MT_INLINE struct mt_writer *mt_writer_enter(const void *frame)
{
    struct mt_writer *writer = mt_thread.writer;
    if (MT_UNLIKELY(!writer || writer->busy_at))
        return mt_writer_enter_slow((uintptr_t)frame);
    return mt_writer_occupy(writer, (uintptr_t)frame);
}

MT_INLINE void mt_writer_leave(struct mt_writer *writer)
{
    atomic_signal_fence(memory_order_seq_cst);
    writer->busy_at = 0;
    if (MT_UNLIKELY(writer->events.orphaned))
        mt_writer_leave_orphan();
}
