#include "tracer/snapshot/triggers.h"

#include "arch/wake.h"
#include "common/snapshot.h"
#include "common/syscall.h"
#include "tracer/libc/own_functions.h"
#include "tracer/libc/thread_layout.h"
#include "tracer/os/memory.h"
#include "tracer/record/record.h"
#include "tracer/snapshot/copy.h"
#include "tracer/snapshot/take.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <signal.h>

static _Atomic bool has_passed_limit, has_begun_exit;
static char *own_storage; /* of the tracer's thread */

MT_KEPT_AFTER_FORK(own_storage);

/* 0 if there is none for this process. Relaxed: the claim is checked again. */
static uint32_t pending_ticket(void)
{
    uint64_t wanted = atomic_load_explicit(&mt_tracer.header->snapshot_request.wanted, memory_order_relaxed);
    return MT_UNLIKELY(wanted == mt_snapshot_ticket((uint32_t)(wanted >> 32), mt_tracer.number))
               ? wanted >> 32
               : 0;
}

static MT_COLD void answer(struct mt_snapshot_order order)
{
    char name[MT_MAX_NAME_BYTES + 1] = "";
    atomic_thread_fence(memory_order_acquire); /* pairs with the command's store to `wanted` */
    memcpy(name, mt_tracer.header->snapshot_request.name, MT_MAX_NAME_BYTES);
    order.name = name;
    mt_snapshot_take(&order);
}

static MT_COLD void pass_limit(const void *new_block)
{
    if (!atomic_exchange(&has_passed_limit, true) &&
        mt_snapshot_take(&(struct mt_snapshot_order){"limit", .new_block = new_block}) < 0)
        has_passed_limit = false;
}

void mt_triggers_poll(const void *new_block)
{
    uint32_t ticket = pending_ticket();
    if (ticket)
        answer((struct mt_snapshot_order){.ticket = ticket, .new_block = new_block});
    if (MT_UNLIKELY(mt_tracer.config.snapshot_bytes) && !has_passed_limit &&
        mt_record_live_bytes > (int64_t)mt_tracer.config.snapshot_bytes)
        pass_limit(new_block);
    mt_copy_reap();
}

static void take_in_turn(const struct mt_snapshot_order *order)
{
    while (mt_snapshot_take(order) == -EBUSY && mt_copy_await()) {
    }
}

void mt_triggers_call(const char *name)
{
    take_in_turn(&(struct mt_snapshot_order){.name = name && *name ? name : MT_SNAPSHOT_DEFAULT_NAME});
}

void mt_triggers_exit(const void *through)
{
    if (mt_tracer.config.snapshot == MT_SNAPSHOT_AT_EXIT && mt_tracer_is_tracing() &&
        MT_SYSCALL(SYS_getpid) == mt_tracer.pid && !atomic_exchange(&has_begun_exit, true))
        take_in_turn(&(struct mt_snapshot_order){"exit", .through = through});
}

void mt_triggers_finish(void)
{
    if (mt_tracer_is_on() && mt_copy_is_running())
        mt_copy_await();
}

/* libc does not know this thread, and it starts on the thread-local data of the one that made it. */
static void run_own_thread(void)
{
    struct mt_thread_layout layout = mt_thread_layout_measure();
    if (!own_storage)
        own_storage = mt_memory_map(mt_thread_layout_bytes_to_adopt(&layout));
    if (!own_storage || !mt_tracer_is_on())
        return;
    mt_thread_layout_adopt(&layout, own_storage);
    uint32_t ticket = pending_ticket();
    if (ticket)
        answer((struct mt_snapshot_order){.ticket = ticket, .is_own_thread = true});
    mt_copy_reap();
}

static void on_signal(int number)
{
    (void)number;
    if (mt_tracer_is_on() && pending_ticket())
        mt_arch_wake_start_thread();
}

void mt_triggers_start(void)
{
    mt_arch_wake_prepare(mt_tracer.header->run_id, run_own_thread);
    mt_record_on_look = mt_triggers_poll;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK}, old = {0};
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    if (mt_tracer.config.snapshot && MT_LIBC(sigaction)(SIGURG, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
        MT_LIBC(sigaction)(SIGURG, &action, NULL);
}

static void reset_after_fork(void)
{
    has_passed_limit = has_begun_exit = false;
    mt_arch_wake.thread = 0;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);
