#include "tracer/snapshot/take.h"

#include "common/clock.h"
#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/os/memory.h"
#include "tracer/os/proc_files.h"
#include "tracer/snapshot/allocator_totals.h"
#include "tracer/snapshot/copy.h"
#include "tracer/snapshot/graph.h"
#include "tracer/snapshot/withheld.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <sys/mman.h>
#include <sys/time.h>

enum { TOTALS_PATIENCE_S = 3, MOST_NAPS_FOR_PAUSE = 20000 };

static uint32_t serial;

struct work {
    const struct mt_snapshot_order *order;
    struct mt_survey survey;
    struct mt_snapshot_facts facts;
    struct mt_array threads, withheld;
    _Atomic uint64_t *pause_ns; /* shared with the copy, since it is known only afterwards */
    int rc;
};

static enum mt_snapshot_failure failure_of(int rc)
{
    return rc == 0         ? MT_SNAPSHOT_WHOLE
           : rc == -ENOMEM ? MT_SNAPSHOT_NO_MEMORY
           : rc == -ENOSPC ? MT_SNAPSHOT_NO_ROOM
           : rc == -ECHILD ? MT_SNAPSHOT_NO_COPY
                           : MT_SNAPSHOT_NO_PROC;
}

static void conclude(struct work *work)
{
    struct mt_snapshot_facts *facts = &work->facts;
    if (facts->failure)
        *facts = (struct mt_snapshot_facts){facts->time_ns, facts->pause_ns, .failure = facts->failure};
    if (mt_snapshot_packets_write_facts(serial, work->order->name, facts) < 0)
        facts->failure = MT_SNAPSHOT_NO_ROOM;
    if (work->order->ticket)
        mt_tracer.header->snapshot_request.outcome =
            mt_snapshot_ticket(work->order->ticket, (uint32_t)facts->failure);
}

/* A paused thread may hold a lock of the allocator's. The copy is then ended, and the command asks again. */
static void limit_wait_for_locks(void)
{
    timer_t timer = 0;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    if (MT_SYSCALL(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
        MT_SYSCALL(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_sec = TOTALS_PATIENCE_S},
                   NULL);
}

/* The allocator may use thread-local data, which the tracer's own thread lacks. */
static void borrow_thread(const struct mt_thread_pause *pause)
{
    const struct mt_other_thread *thread = pause->threads.items;
    for (size_t i = 0; i < pause->threads.count; i++, thread++) {
        if (mt_other_thread_is_paused(thread)) {
            mt_arch_set_descriptor(mt_other_thread_descriptor(thread));
            mt_thread.on_private_stack = true;
            return;
        }
    }
}

static void work_in_copy(void *argument)
{
    struct work *work = argument;
    if (work->order->is_own_thread)
        borrow_thread(&work->survey.pause);
    if (mt_tracer.config.snapshot) {
        mt_withheld_restore(&work->withheld);
        work->facts.failure = failure_of(mt_graph_write(&work->survey, &work->threads, serial, &work->facts));
    } else {
        limit_wait_for_locks();
        mt_allocator_totals_read(&work->facts);
    }
    for (unsigned naps = 0; !*work->pause_ns && naps < MOST_NAPS_FOR_PAUSE; naps++)
        mt_nap(MT_SHORT_NAP_NS);
    work->facts.pause_ns = *work->pause_ns;
    conclude(work);
}

static bool add_thread(int tid, void *threads)
{
    struct mt_graph_thread_name *thread = mt_array_push(threads, sizeof *thread);
    if (!thread)
        return false;
    char path[MT_PROC_PATH_BYTES];
    thread->tid = tid;
    mt_proc_read(mt_proc_path(path, "/proc/self/task/", tid, "/comm"), thread->name, sizeof thread->name);
    *strchrnul(thread->name, '\n') = '\0';
    return true;
}

static void note_moment(struct mt_snapshot_facts *facts)
{
    char status[4096];
    mt_proc_read("/proc/thread-self/status", status, sizeof status);
    facts->resident_bytes = mt_proc_field(status, "\nVmRSS:", 10) << 10;
    facts->time_ns = mt_run_time_mark(mt_tracer.header);
    mt_tracer_announce_change();
}

static int copy_paused_process(struct work *work)
{
    int rc = mt_survey_pause(&work->survey, false);
    note_moment(&work->facts);
    if (rc < 0)
        return rc;
    if (mt_tracer.config.snapshot) {
        mt_proc_visit_numbers("/proc/self/task", add_thread, &work->threads);
        if (!mt_withheld_save(&work->withheld))
            work->facts.flags |= MT_SNAPSHOT_MEMORY_UNREAD;
    }
    long page =
        mt_memory_mmap(NULL, mt_page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    work->pause_ns = page < 0 ? NULL : (_Atomic uint64_t *)page;
    return work->pause_ns ? mt_copy_start(work_in_copy, work) : -ENOMEM;
}

static void take_in_copy(struct work *work, uint64_t begun_ns)
{
    work->facts.failure = failure_of(copy_paused_process(work));
    mt_resume_threads(&work->survey.pause);
    work->facts.pause_ns = mt_tracer_now_ns() - begun_ns;
    if (work->pause_ns) {
        *work->pause_ns = work->facts.pause_ns;
        MT_SYSCALL(SYS_munmap, work->pause_ns, mt_page_bytes());
    }
    if (work->facts.failure)
        conclude(work);
    mt_survey_free(&work->survey);
    mt_array_free(&work->threads);
    mt_array_free(&work->withheld);
}

/* Any thread of the program's could ask as much, so nobody is paused. */
static void take_totals_here(struct work *work, uint64_t begun_ns)
{
    note_moment(&work->facts);
    mt_thread.in_allocator = true;
    mt_allocator_totals_read(&work->facts);
    mt_thread.in_allocator = false;
    work->facts.pause_ns = mt_tracer_now_ns() - begun_ns;
    conclude(work);
}

/* The process clears the request itself, so that only one of its threads answers. */
static bool claim_request(uint32_t ticket)
{
    return !ticket ||
           atomic_compare_exchange_strong(&mt_tracer.header->snapshot_request.wanted,
                                          &(uint64_t){mt_snapshot_ticket(ticket, mt_tracer.number)}, 0);
}

static void take_on_private_stack(void *argument)
{
    struct work *work = argument;
    uint64_t begun_ns = mt_tracer_now_ns();
    if (mt_copy_is_running()) {
        work->rc = -EBUSY;
        return;
    }
    mt_tracer.status->snapshot_copy = 0; /* an earlier copy may have died */
    if (!claim_request(work->order->ticket))
        return;
    work->rc = 0;
    work->facts.allocator = mt_allocator_find_kind();
    serial++;
    if (mt_tracer.config.snapshot || work->order->is_own_thread ||
        !mt_allocator_totals_are_shared(work->facts.allocator))
        take_in_copy(work, begun_ns);
    else
        take_totals_here(work, begun_ns);
}

int mt_snapshot_take(const struct mt_snapshot_order *order)
{
    if (!mt_tracer_is_on() || mt_thread.on_private_stack || mt_thread.in_allocator || mt_barrier_is_in_move())
        return -EAGAIN;
    if (mt_copy_is_running())
        return -EBUSY;
    struct work work = {
        order, {order->through, order->new_block, .is_own_thread = order->is_own_thread}, .rc = -EAGAIN};
    if (MT_SYSCALL(SYS_getpid) == mt_tracer.pid) /* and not a child of vfork() */
        mt_survey_run(&work.survey, false, take_on_private_stack, &work);
    return work.rc;
}

static void reset_after_fork(void)
{
    serial = 0;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);
