#include "tracer/lifecycle.h"

#include "common/syscall.h"
#include "tracer/aside.h"
#include "tracer/bounds.h"
#include "tracer/chance.h"
#include "tracer/condense/condense.h"
#include "tracer/control.h"
#include "tracer/define.h"
#include "tracer/environment.h"
#include "tracer/events.h"
#include "tracer/extent.h"
#include "tracer/fault.h"
#include "tracer/filter.h"
#include "tracer/governor.h"
#include "tracer/join.h"
#include "tracer/leaks/cunit.h"
#include "tracer/leaks/scan.h"
#include "tracer/leaks/watch.h"
#include "tracer/memory.h"
#include "tracer/rss.h"
#include "tracer/sites.h"
#include "tracer/space.h"
#include "tracer/tree.h"
#include "tracer/unwind.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static bool is_off;
static _Thread_local bool is_daemonizing __attribute__((tls_model("initial-exec")));

/* Every hook takes its fast path from here on. */
static void switch_off(void)
{
    mt_tracer.started = false;
    mt_tracer.config.timing = false;
    mt_tracer.watched_bytes = 0;
    is_off = true;
    mt_filter_pass_all();
}

static void start_sampling(void)
{
    const struct mt_config *config = &mt_tracer.config;
    uint64_t seed = config->seeded ? config->seed : mt_tracer.run.run_id;
    mt_sampler_seed(mt_chance_mix(seed) + mt_tracer.number);
    if (config->mode == MT_MODE_AUTO)
        mt_governor_restart();
    else if (config->mode == MT_MODE_CUSTOM)
        mt_sampler_setting = MT_NOT_SAMPLED;
    else if (config->mode == MT_MODE_BYTES)
        mt_sampler_setting = mt_sampling_of(MT_SAMPLER_BYTES, config->interval);
    else if (config->interval > 1)
        mt_sampler_setting = mt_sampling_of(MT_SAMPLER_OBJECT, config->interval);
}

static void begin_recording(void)
{
    mt_tracer.first_id = mt_tracer.next_id;
    start_sampling();
    mt_tracer.start_ns = mt_tracer_now_ns();
    mt_rss_restart(mt_tracer.start_ns);
    mt_tracer.started = true;
    mt_tracer.unforked->tracing = true;
}

static int make_tables(void)
{
    const struct mt_config *config = &mt_tracer.config;
    bool every_call =
        config->mode == MT_MODE_EXACT || (config->mode == MT_MODE_OBJECT && config->interval == 1);
    struct mt_unforked *page = mt_memory_map(MT_PAGE_BYTES);
    if (!page || mt_sites_start() < 0 || mt_tree_start(!every_call) < 0 || mt_unwind_start() < 0 ||
        ((every_call || config->mode == MT_MODE_AUTO) && mt_dense_start(!every_call) < 0) ||
        (!every_call && mt_filter_start() < 0))
        return -ENOMEM;
    MT_SYSCALL(SYS_madvise, page, MT_PAGE_BYTES, MADV_WIPEONFORK);
    mt_tracer.unforked = page;
    return 0;
}

static void set_state(uint64_t state)
{
    mt_guarded_store(&mt_tracer.status->end_us, mt_tracer_now_ns() / 1000 + 1);
    mt_guarded_store(&mt_tracer.status->state, state);
}

static void become_child(void *unused)
{
    (void)unused;
    static _Atomic pid_t joining;
    pid_t pid = (pid_t)MT_SYSCALL(SYS_getpid);
    if (!mt_tracer.started || mt_tracer_is_on() || atomic_exchange(&joining, pid) == pid)
        return;
    mt_tracer.pid = pid;
    mt_tracer.is_forked = true;
    mt_space_forget(mt_writers_after_fork());
    mt_streams_after_fork();
    mt_condense_after_fork();
    mt_events_after_fork();
    mt_scan_after_fork();
    if (mt_join_after_fork() == 0)
        begin_recording();
    else
        switch_off();
    joining = 0;
}

static void forget_other_threads(void)
{
    mt_aside_after_fork_in_child();
    mt_unwind_after_fork();
}

static void before_fork(void)
{
    /* A child of a raw clone() that has not joined yet would wait for threads that it does not have. */
    mt_lifecycle_is_tracing();
    mt_aside_before_fork();
}

static void after_fork_in_child(void)
{
    forget_other_threads();
    /* A handler of the program's that allocated has already made this process a child. */
    if (MT_SYSCALL(SYS_getpid) != mt_tracer.pid)
        mt_tracer.unforked->tracing = false;
    mt_aside_run(become_child, NULL);
}

static void after_fork_in_parent(void)
{
    mt_aside_after_fork_in_parent();
    if (is_daemonizing)
        mt_lifecycle_exit(0);
}

pid_t mt_lifecycle_fork(pid_t (*bare_fork)(void))
{
    if (!mt_tracer.started)
        return bare_fork();
    before_fork();
    pid_t pid = bare_fork();
    (pid == 0 ? after_fork_in_child : after_fork_in_parent)();
    return pid;
}

MT_COLD bool mt_lifecycle_recover(void)
{
    if (mt_tracer.started && !mt_thread.aside && MT_SYSCALL(SYS_getpid) != mt_tracer.pid)
        forget_other_threads();
    if (mt_tracer.started)
        mt_aside_run(become_child, NULL);
    if (is_off)
        mt_thread.gap = UINT64_MAX;
    return mt_tracer_is_on();
}

static void find_loader(void)
{
    struct dl_find_object loader;
    if (_dl_find_object((void *)_r_debug.r_brk, &loader) == 0) {
        mt_tracer.loader_start = (uintptr_t)loader.dlfo_map_start;
        mt_tracer.loader_bytes = (uintptr_t)loader.dlfo_map_end - mt_tracer.loader_start;
    }
}

void mt_lifecycle_start(void)
{
    mt_fault_start();
    mt_tracer.pid = (pid_t)MT_SYSCALL(SYS_getpid);
    mt_tracer.next_id = MT_UNRECORDED_ID + 1;
    if (!mt_arch_is_supported()) {
        mt_say("this processor lacks SSE 4.2; the program runs untraced", NULL);
        switch_off();
    } else if (mt_join_at_start() < 0) {
        switch_off();
    } else if (make_tables() < 0) {
        mt_fault_count(&mt_tracer.header->untraced_processes);
        switch_off();
    } else {
        find_loader();
        mt_watch_start();
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
        begin_recording();
        mt_control_start();
    }
}

static bool is_own_process(void)
{
    return mt_lifecycle_is_tracing() && MT_SYSCALL(SYS_getpid) == mt_tracer.pid;
}

static void check_trace(void *unused)
{
    (void)unused;
    mt_join_check_trace();
}

/* The last chance to write any frees that were postponed. */
static bool catch_up_now(struct mt_writer *writer)
{
    writer->events.retry_at_ns = 0;
    mt_space_retry_now();
    return mt_events_catch_up(writer, mt_events_tick());
}

void mt_lifecycle_exit(int status)
{
    if (!is_own_process())
        return;
    struct mt_writer *writer = mt_writer_enter(&writer);
    if (writer) {
        if (catch_up_now(writer))
            mt_rss_sample(&writer->events);
        mt_writer_leave(writer);
    }
    set_state(MT_STATE_EXIT | (uint64_t)(status & 0xff) << 8);
    mt_aside_run(check_trace, NULL);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    mt_lifecycle_exit(status);
}

static void export_run(void *unused)
{
    (void)unused;
    mt_environment_export_run();
}

void mt_lifecycle_construct(void)
{
    if (mt_tracer.run.path[0])
        mt_aside_run(export_run, NULL);
    /* Not at the first call: that may come from atexit() itself, holding its lock. */
    if (mt_tracer.started)
        on_exit(at_exit, NULL);
    if (mt_tracer.started && mt_tracer.config.leaks)
        mt_cunit_start();
}

void mt_lifecycle_exec(const char *path)
{
    if (!is_own_process())
        return;
    struct mt_writer *writer = mt_writer_enter(&writer);
    if (writer) {
        if (mt_guarded_load(&mt_tracer.status->lost_frees))
            catch_up_now(writer);
        if (mt_bounds_is_readable((uintptr_t)path))
            mt_define_moment(&writer->definitions, MT_RECORD_EXEC, path, PATH_MAX);
        mt_writer_leave(writer);
    }
    mt_tracer.header->exec_pid = (uint64_t)mt_tracer.pid;
    set_state(MT_STATE_EXEC);
    mt_aside_run(check_trace, NULL);
}

void mt_lifecycle_go_on(void)
{
    if (!is_own_process())
        return;
    uint64_t pid = (uint64_t)mt_tracer.pid;
    atomic_compare_exchange_strong(&mt_tracer.header->exec_pid, &pid, 0);
    mt_guarded_store(&mt_tracer.status->state, MT_STATE_RUNNING);
    mt_guarded_store(&mt_tracer.status->end_us, 0);
}

static void make_room_ahead(void *unused)
{
    (void)unused;
    mt_extent_make_room_ahead();
}

void mt_lifecycle_confine(void)
{
    if (is_own_process())
        mt_aside_run(make_room_ahead, NULL);
}

void mt_lifecycle_set_daemonizing(bool daemonizing)
{
    is_daemonizing = daemonizing;
}
