#include "tracer/events/writer.h"

#include "common/syscall.h"
#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"
#include "tracer/os/stack_bounds.h"
#include "tracer/output/fault.h"
#include "tracer/output/file_space.h"
#include "tracer/stack/sites.h"
#include "tracer/stack/stack_tree.h"
#include "tracer/state/after_fork.h"

#include <signal.h>

enum { OWNERS_ASKED = 8, MOST_NESTED = 64, RECORDED_PER_SHOWN_DEPTH = MT_MAX_RECORDED_DEPTH / MT_MAX_DEPTH };

#define NO_OWNER 0
#define OWNER_UNKNOWN UINT32_MAX
#define LEFT_BY_PARENT UINTPTR_MAX /* as `busy_at` */

static _Atomic(struct mt_writer *) all_writers, next_to_ask;
static _Atomic uint32_t writer_count;

MT_KEPT_AFTER_FORK(next_to_ask);

static void start_streams(struct mt_writer *writer)
{
    uint32_t number = writer_count++;
    writer->events = (struct mt_stream){.writer = number, .channel = MT_CHANNEL_EVENTS};
    writer->definitions = (struct mt_stream){.writer = number, .channel = MT_CHANNEL_DEFINITIONS};
    writer->next_id = writer->id_limit = 0;
    writer->untimed_samples = 0;
}

static struct mt_writer *new_writer(uint32_t owner)
{
    uint32_t capacity = RECORDED_PER_SHOWN_DEPTH * (uint32_t)mt_tracer.config.depth;
    struct mt_writer *writer = mt_memory_map(sizeof *writer + mt_last_stack_bytes(capacity));
    if (!writer) {
        mt_fault_note(MT_FAULT_MEMORY, -ENOMEM);
        return NULL;
    }
    mt_last_stack_init(&writer->last_stack, writer + 1, capacity);
    mt_recent_stacks_init(&writer->recent_stacks);
    start_streams(writer);
    writer->owner_tid = owner;
    writer->next = all_writers;
    while (!atomic_compare_exchange_weak(&all_writers, &writer->next, writer)) {
    }
    return writer;
}

/* Threads are not told to hand writers back, since they free memory after their last destructor has run. A
 * new thread instead asks the kernel about a few owners, in turn, which keeps the dead ones a small share. */
static struct mt_writer *abandoned_writer(uint32_t owner)
{
    struct mt_writer *writer = next_to_ask;
    for (int asked = 0; asked < OWNERS_ASKED && (writer || (writer = all_writers)); asked++) {
        struct mt_writer *candidate = writer;
        uint32_t tid = candidate->owner_tid;
        next_to_ask = writer = writer->next;
        if (tid != OWNER_UNKNOWN &&
            (tid == NO_OWNER || MT_SYSCALL(SYS_tgkill, mt_tracer.pid, tid, 0) == -ESRCH) &&
            atomic_compare_exchange_strong(&candidate->owner_tid, &tid, owner))
            return candidate;
    }
    return NULL;
}

/* Whatever the last user left half done is dropped: only what it committed counts. */
static void recover(struct mt_writer *writer)
{
    mt_stream_recover(&writer->events);
    mt_stream_recover(&writer->definitions);
    mt_writer_forget_last_stack(writer);
    writer->needs_reset = true;
    writer->tick = 0;
    if (writer->busy_at) {
        writer->next_id = writer->id_limit = 0;
        writer->stock = (struct mt_by_address_stock){0};
    }
    writer->busy_at = 0;
}

static void acquire_on_private_stack(void *argument)
{
    struct mt_writer **place = argument;
    if (*place)
        return;
    bool in_vfork_child = MT_SYSCALL(SYS_getpid) != mt_tracer.pid;
    if (!mt_thread.serial) {
        mt_thread.serial = ++mt_tracer.next_thread;
        mt_thread.tid = (uint32_t)MT_SYSCALL(SYS_gettid);
    }
    uint32_t owner = in_vfork_child ? OWNER_UNKNOWN : (uint32_t)MT_SYSCALL(SYS_gettid);
    struct mt_writer *writer = abandoned_writer(owner);
    if (!writer)
        writer = new_writer(owner);
    if (!writer)
        return;
    if (writer->events.orphaned)
        start_streams(writer);
    recover(writer);
    writer->nested = NULL;
    writer->stamps_this_thread = 0;
    *place = writer;
}

/* These tell whether a handler left by longjmp while the tracer was at `busy_at`. Had it not, we would be
 * beyond its signal frame, or on another stack. */
static bool is_in_place_of(uintptr_t busy_at, uintptr_t frame)
{
    return MT_MAX(busy_at, frame) - MT_MIN(busy_at, frame) < MT_LEAST_SIGNAL_FRAME_BYTES;
}

/* No proof, so only a last resort: a coroutine's stack may be an array on the thread's own, and so may a
 * signal stack, which the kernel does not report while SS_AUTODISARM has taken it away. */
static bool seems_to_be_above(uintptr_t busy_at, uintptr_t frame)
{
    stack_t alternate = {0};
    return frame > busy_at && mt_stack_bounds_contain(frame) && mt_stack_bounds_contain(busy_at) &&
           MT_SYSCALL(SYS_sigaltstack, NULL, &alternate) == 0 && !(alternate.ss_flags & SS_ONSTACK);
}

/* The outermost is the least likely to be still at work. */
static struct mt_writer *take_over_outermost(uintptr_t frame)
{
    for (struct mt_writer *writer = mt_thread.writer; writer; writer = writer->nested) {
        if (seems_to_be_above(writer->busy_at, frame)) {
            recover(writer);
            return mt_writer_occupy(writer, frame);
        }
    }
    mt_fault_note(MT_FAULT_NESTED, -EDEADLK);
    return NULL;
}

struct mt_writer *mt_writer_enter_slow(uintptr_t frame)
{
    struct mt_writer **place = &mt_thread.writer;
    if (*place && (*place)->busy_at == LEFT_BY_PARENT) {
        *place = NULL;
        mt_thread.serial = 0;
    }
    for (int depth = 0; depth < MOST_NESTED; depth++) {
        /* Twice: a handler that forks as signals are unblocked takes the new writer away. */
        for (int tries = 0; tries < 2 && !*place; tries++)
            mt_private_stack_run(acquire_on_private_stack, place);
        struct mt_writer *writer = *place;
        if (!writer)
            return NULL;
        if (writer->busy_at && is_in_place_of(writer->busy_at, frame))
            recover(writer);
        if (!writer->busy_at)
            return mt_writer_occupy(writer, frame);
        place = &writer->nested;
    }
    return take_over_outermost(frame);
}

/* The interrupted work may have cached ids whose definitions went nowhere. */
static void clear_caches_on_private_stack(void *unused)
{
    (void)unused;
    mt_lossy_map_clear(&mt_sites);
    mt_stack_tree_clear();
    mt_tracer.unloads++;
    mt_tracer_announce_change();
}

void mt_writer_leave_orphan(void)
{
    if (mt_tracer_is_on())
        mt_private_stack_run(clear_caches_on_private_stack, NULL);
}

/* Returns true if the fork came from a signal handler that interrupted the tracer. */
static bool drop_own_writers_after_fork(void)
{
    bool interrupted = false;
    for (struct mt_writer *writer = mt_thread.writer; writer; writer = writer->nested) {
        if (writer->busy_at) {
            writer->owner_tid = OWNER_UNKNOWN;
            interrupted = true;
        } else { /* the interrupted code may be just about to occupy it */
            writer->events.capacity = writer->definitions.capacity = 0;
        }
    }
    mt_thread.writer = NULL;
    mt_thread.serial = 0;
    return interrupted;
}

/* After a raw clone(), a thread that the child has started may be the first to notice. The thread that called
 * clone() then still points at one of the parent's writers, and must find out by itself. */
static void reset_after_fork(void)
{
    bool is_first_thread = MT_SYSCALL(SYS_gettid) == mt_tracer.pid;
    for (struct mt_writer *writer = all_writers; writer; writer = writer->next) {
        writer->events.orphaned = writer->definitions.orphaned = true;
        writer->owner_tid = is_first_thread ? NO_OWNER : OWNER_UNKNOWN;
        if (!is_first_thread)
            writer->busy_at = LEFT_BY_PARENT;
    }
    writer_count = 0;
    mt_file_space_after_fork(drop_own_writers_after_fork());
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);
