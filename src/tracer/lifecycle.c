#include "tracer/lifecycle.h"

#include "common/clock.h"
#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/condense/condense.h"
#include "tracer/ended/merging.h"
#include "tracer/events/control.h"
#include "tracer/frameworks/current_test.h"
#include "tracer/frameworks/lsan_options.h"
#include "tracer/interpreters/interpreters.h"
#include "tracer/jit/node.h"
#include "tracer/leaks/at_exit.h"
#include "tracer/leaks/unseen.h"
#include "tracer/leaks/watch.h"
#include "tracer/leaks/wipe.h"
#include "tracer/libc/exports.h"
#include "tracer/libc/imports.h"
#include "tracer/libc/own_functions.h"
#include "tracer/live/live.h"
#include "tracer/os/environment.h"
#include "tracer/os/memory.h"
#include "tracer/os/message.h"
#include "tracer/os/private_stack.h"
#include "tracer/output/fault.h"
#include "tracer/output/join.h"
#include "tracer/output/obstacle.h"
#include "tracer/process/ending.h"
#include "tracer/sample/sampler.h"
#include "tracer/snapshot/triggers.h"
#include "tracer/stack/sites.h"
#include "tracer/stack/stack_tree.h"
#include "tracer/stack/unwind.h"
#include "tracer/state/after_fork.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MOST_NAPS_FOR_JOINER = 20000 };

static bool is_off;
static MT_THREAD_LOCAL bool is_daemonizing;

MT_KEPT_AFTER_FORK(is_off, is_daemonizing);

/* Every hook takes its fast path from here on. */
static void switch_off(void)
{
    mt_tracer.started = false;
    mt_tracer.config.timing = false;
    mt_tracer.watched_bytes = 0;
    is_off = true;
    mt_free_filter_pass_all();
}

static void begin_recording(void)
{
    mt_tracer.first_id = mt_tracer.next_id;

    mt_tracer.start_ns = mt_tracer_now_ns();
    mt_fork_run_resets(MT_FORK_JOINED);
    mt_tracer.started = true;
    mt_tracer.unforked->tracing = true;
}

/* The process still records how it ends. Its PROCESS record, with the options as given, is written. */
static void make_way_for_other_tool(void)
{
    struct mt_config *config = &mt_tracer.config;
    if (config->leaks && !config->judge)
        mt_at_exit_give_up_leak_check();
    mt_options_record_nothing(config);
}

static int make_tables(void)
{
    if (mt_obstacle_is_other_tool())
        make_way_for_other_tool();
    else if (!mt_exports_came_late())
        mt_imports_bind_to_libc(mt_unwind_library());
    const struct mt_config *config = &mt_tracer.config;
    bool every_call =
        config->mode == MT_MODE_EXACT || (config->mode == MT_MODE_OBJECT && config->interval == 1);
    mt_births_are_kept = config->snapshot;
    struct mt_unforked *page = mt_memory_map(mt_page_bytes());
    if (!page || mt_sites_start() < 0 || mt_stack_tree_start(!every_call) < 0 ||
        (!mt_obstacle_is_other_tool() && mt_unwind_start() < 0) ||
        ((every_call || config->mode == MT_MODE_AUTO) && mt_by_address_start(!every_call) < 0) ||
        (!every_call && mt_free_filter_start() < 0))
        return -ENOMEM;
    MT_SYSCALL(SYS_madvise, page, mt_page_bytes(), MADV_WIPEONFORK);
    mt_tracer.unforked = page;
    return 0;
}

static void join_after_fork(void *unused)
{
    (void)unused;
    mt_tracer.pid = (pid_t)MT_SYSCALL(SYS_getpid);
    mt_tracer.is_forked = true;
    mt_fork_run_resets(MT_FORK_STATE);
    if (mt_join_after_fork() == 0)
        begin_recording();
    else
        switch_off();
}

/* After a raw clone() several threads may notice at once. One joins the run, and the others wait for it. */
static void become_child_after_fork(void)
{
    static _Atomic uint64_t joiner; /* its pid << 32 | its tid; a fork may copy it */
    uint64_t pid = (uint64_t)MT_SYSCALL(SYS_getpid), self = pid << 32 | (uint64_t)MT_SYSCALL(SYS_gettid);
    for (unsigned naps = 0; mt_tracer.started && !mt_tracer_is_on() && naps < MOST_NAPS_FOR_JOINER; naps++) {
        uint64_t seen = joiner;
        if (seen == self)
            return;
        if (seen >> 32 == pid || !atomic_compare_exchange_strong(&joiner, &seen, self)) {
            mt_nap(MT_SHORT_NAP_NS);
            continue;
        }
        if (mt_tracer.started && !mt_tracer_is_on()) {
            if (!mt_thread.on_private_stack)
                mt_fork_run_resets(MT_FORK_LOCKS);
            mt_private_stack_run(join_after_fork, NULL);
        }
        joiner = 0;
        return;
    }
}

void mt_lifecycle_before_fork(void)
{
    /* A child of a raw clone() that has not joined yet would wait for threads that it does not have. */
    if (mt_tracer_is_tracing())
        mt_join_expect_child();
    mt_private_stack_before_fork();
}

void mt_lifecycle_after_fork_in_child(void)
{
    mt_fork_run_resets(MT_FORK_LOCKS);
    /* A handler of the program's that allocated has already made this process a child. */
    if (MT_SYSCALL(SYS_getpid) != mt_tracer.pid)
        mt_tracer.unforked->tracing = false;
    become_child_after_fork();
}

void mt_lifecycle_after_fork_in_parent(void)
{
    mt_private_stack_after_fork_in_parent();
    if (is_daemonizing)
        mt_ending_exit(0);
    else
        mt_merging_keep_up_after_forking();
}

pid_t mt_lifecycle_fork(pid_t (*bare_fork)(void))
{
    if (!mt_tracer.started)
        return bare_fork();
    mt_lifecycle_before_fork();
    pid_t pid = bare_fork();
    (pid == 0 ? mt_lifecycle_after_fork_in_child : mt_lifecycle_after_fork_in_parent)();
    return pid;
}

static bool resume(void)
{
    if (mt_tracer.started)
        become_child_after_fork();
    if (is_off)
        mt_sampler_skip_all();
    return mt_tracer_is_on();
}

static void find_loader(void)
{
    const struct link_map *module = mt_loader_itself().module;
    struct mt_range loader = module ? mt_loader_code_of(module) : (struct mt_range){0};
    mt_tracer.loader_start = loader.start;
    mt_tracer.loader_bytes = loader.end - loader.start;
}

static void keep_within_max_size(void)
{
    mt_condense_keep_up();
    mt_merging_keep_up_after_sealing();
}

static void prepare(void)
{
    mt_own_functions_start();
    mt_tracer.pid = (pid_t)MT_SYSCALL(SYS_getpid);
    mt_tracer.next_id = MT_UNRECORDED_ID + 1;
    mt_tracer.resume = resume;
    mt_stream_on_events_full = keep_within_max_size;
    mt_join_on_leaving = mt_merging_finish;
}

/* Once the process has joined its run. */
static int start_parts(void)
{
    if (make_tables() < 0) {
        mt_fault_count(&mt_tracer.header->untraced_processes);
        return -ENOMEM;
    }
    find_loader();
    mt_watch_start();
    mt_interpreters_start();
    if (!mt_exports_came_late()) {
        mt_lsan_options_start();
        pthread_atfork(mt_lifecycle_before_fork, mt_lifecycle_after_fork_in_parent,
                       mt_lifecycle_after_fork_in_child);
    }
    begin_recording();
    mt_control_start();
    mt_triggers_start();
    return 0;
}

void mt_lifecycle_start(void)
{
    prepare();
    mt_message_start();
    if (mt_arch_missing_feature()) {
        mt_say("this processor lacks ", mt_arch_missing_feature(), "; the program runs untraced", NULL);
        switch_off();
    } else if (!mt_loader_is_understood()) {
        mt_say("cannot read this dynamic loader's list of libraries; the program runs untraced", NULL);
        switch_off();
    } else if (mt_join_at_start() < 0 || start_parts() < 0) {
        switch_off();
    }
}

/* It says nothing on the program's stderr: the command and the reports do. */
int mt_lifecycle_start_by_request(const struct mt_attach_request *request)
{
    prepare();
    int rc = mt_join_by_request(request);
    if (rc == 0)
        rc = start_parts();
    if (rc < 0)
        return rc;
    mt_ending_sample();
    mt_unseen_check_imports();
    return 0;
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    mt_ending_exit(status);
}

static void export_run(void *unused)
{
    (void)unused;
    mt_environment_export_run();
}

void mt_lifecycle_construct(void)
{
    if (mt_tracer.run.path[0])
        mt_private_stack_run(export_run, NULL);
    /* Not at the first call: that may come from atexit() itself, holding its lock. */
    if (mt_tracer.started)
        MT_LIBC(on_exit)(at_exit, NULL);
    if (mt_tracer.started)
        mt_unseen_check_imports();
    if (mt_tracer.started)
        mt_node_start();
    if (mt_tracer.watched_bytes)
        mt_wipe_allocator_is_ready();
    if (mt_tracer.started && mt_tracer.config.leaks)
        mt_current_test_start();
}

void mt_lifecycle_set_daemonizing(bool daemonizing)
{
    is_daemonizing = daemonizing;
}
