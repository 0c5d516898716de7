#include "tracer/snapshot/copy.h"

#include "common/clock.h"
#include "common/snapshot.h"
#include "common/syscall.h"
#include "tracer/libc/own_functions.h"
#include "tracer/os/helper_process.h"
#include "tracer/os/memory.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/proc_maps.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { STACK_BYTES = 512 << 10, NAP_NS = 2000000 };
#define START_PATIENCE_NS UINT64_C(2000000000)
#define END_PATIENCE_NS UINT64_C(120000000000)

static _Atomic int unreaped;

struct copy {
    void (*work)(void *);
    void *argument;
    char *stack;
    int pid;
    struct robust_list_head robust_list;
};

/* A descriptor that stayed open here would keep a lock, a connection or an epoll item alive. */
static void close_descriptors(void)
{
    if (MT_SYSCALL(SYS_close_range, 0, ~0U, 0) == 0)
        return;
    char status[4096];
    mt_proc_read("/proc/self/status", status, sizeof status);
    for (uint64_t count = mt_proc_field(status, "\nFDSize:", 10); count > 0; count--)
        MT_SYSCALL(SYS_close, count - 1);
}

/* Whatever ends the copy, the kernel then marks the word, as it would a robust mutex. */
static bool take_word(_Atomic uint32_t *word, struct robust_list_head *head)
{
    *head = (struct robust_list_head){{&head->list}, 0, (struct robust_list *)word};
    MT_SYSCALL(SYS_set_robust_list, head, sizeof *head);
    return atomic_compare_exchange_strong(word, &(uint32_t){MT_COPY_STARTING},
                                          (uint32_t)MT_SYSCALL(SYS_gettid));
}

/* The copy must be the OOM killer's first choice, and a fault in it must reach no handler and dump no core.
 */
static void step_aside(void)
{
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY);
    MT_SYSCALL(SYS_write, fd, "1000", strlen("1000"));
    MT_SYSCALL(SYS_close, fd);
    MT_SYSCALL(SYS_prctl, PR_SET_NAME, "memtrace-copy");
    MT_SYSCALL(SYS_prlimit64, 0, RLIMIT_CORE, (&(struct rlimit){1, 1}), NULL); /* 0 would not stop a pipe */
    MT_SYSCALL(SYS_sched_setscheduler, 0, SCHED_BATCH, &(struct sched_param){0});
    mt_tracer.started = false; /* or a hook would make it join the run */
    mt_tracer.watched_bytes = 0;
}

static bool unmap_if_shared(const struct mt_proc_mapping *map, void *unused)
{
    (void)unused;
    if (map->shared)
        MT_SYSCALL(SYS_munmap, map->start, map->end - map->start);
    return true;
}

static int run_copy(void *argument)
{
    struct copy *copy = argument;
    _Atomic uint32_t *word = &mt_tracer.status->snapshot_copy;
    close_descriptors();
    if (!take_word(word, &copy->robust_list))
        return 0;
    step_aside();
    copy->work(copy->argument);
    *word = 0;
    /* They keep the locks that show the process as alive, and ending a large process takes a while. */
    mt_proc_maps_visit(unmap_if_shared, NULL);
    return 0;
}

/* With no exit signal, so that the program's wait() does not see it. */
static void clone_copy(void *argument)
{
    struct copy *copy = argument;
    copy->pid = MT_LIBC(clone)(run_copy, copy->stack + STACK_BYTES, CLONE_UNTRACED, copy);
}

static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    MT_SYSCALL(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || mt_tracer.pid == 1;
}

/* A helper's child is an orphan at once, so nobody here has to reap it. */
static void make_copy(struct copy *copy)
{
    struct mt_helper_process helper;
    if (mt_helper_process_start(&helper) == 0 && !adopts_orphans()) {
        mt_helper_process_run(&helper, clone_copy, copy);
    } else if (helper.pid) {
        if (unreaped)
            MT_SYSCALL(SYS_wait4, unreaped, NULL, __WCLONE, NULL);
        clone_copy(copy);
        unreaped = MT_MAX(copy->pid, 0);
    }
    mt_helper_process_end(&helper);
}

int mt_copy_start(void (*work)(void *), void *argument)
{
    _Atomic uint32_t *word = &mt_tracer.status->snapshot_copy;
    struct copy copy = {work, argument, mt_memory_map(STACK_BYTES), .pid = -1};
    if (!copy.stack)
        return -ECHILD;
    *word = MT_COPY_STARTING;
    make_copy(&copy);
    mt_memory_unmap(copy.stack, STACK_BYTES);
    for (uint64_t begun_ns = mt_tracer_now_ns();
         copy.pid > 0 && *word == MT_COPY_STARTING && mt_tracer_now_ns() - begun_ns < START_PATIENCE_NS;)
        mt_nap(MT_SHORT_NAP_NS);
    return atomic_compare_exchange_strong(word, &(uint32_t){MT_COPY_STARTING}, 0) ? -ECHILD : 0;
}

bool mt_copy_is_running(void)
{
    return mt_snapshot_copy_is_running(mt_tracer.status->snapshot_copy);
}

bool mt_copy_await(void)
{
    for (uint64_t begun_ns = mt_tracer_now_ns(); mt_copy_is_running(); mt_nap(NAP_NS))
        if (mt_tracer_now_ns() - begun_ns > END_PATIENCE_NS)
            return false;
    return true;
}

void mt_copy_reap(void)
{
    int pid = unreaped;
    if (MT_UNLIKELY(pid) && !mt_copy_is_running() &&
        MT_SYSCALL(SYS_wait4, pid, NULL, __WCLONE | WNOHANG, NULL) != 0)
        atomic_compare_exchange_strong(&unreaped, &pid, 0);
}

static void reset_after_fork(void)
{
    unreaped = 0;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);
