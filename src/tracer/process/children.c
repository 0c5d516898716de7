#include "tracer/process/children.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/events/writer.h"
#include "tracer/libc/loader.h"
#include "tracer/os/environment.h"
#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"
#include "tracer/os/proc_files.h"
#include "tracer/output/definitions.h"
#include "tracer/state/after_fork.h"

#include <limits.h>
#include <paths.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPAWNS_NOTED = 1000, LATE_PATHS_NOTED = 256 };

static _Atomic uint64_t spawn_count;
static _Atomic uint32_t late_paths[LATE_PATHS_NOTED]; /* checksums */

MT_KEPT_AFTER_FORK(spawn_count, late_paths, was_noted);

static bool can_end_a_process(int number)
{
    return number > 0 && number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH &&
           number != SIGSTOP && number != SIGTSTP && number != SIGTTIN && number != SIGTTOU;
}

/* Killing a server that has already crashed must not excuse it. A zombie still takes signals. */
static bool is_alive(pid_t target)
{
    siginfo_t ended = {0};
    if (target > 0)
        MT_SYSCALL(SYS_waitid, P_PID, target, &ended, WEXITED | WNOHANG | WNOWAIT, NULL);
    return ended.si_pid == 0 && MT_SYSCALL(SYS_kill, target, 0) == 0;
}

void mt_children_note_kill(pid_t target, int number)
{
    if (!mt_tracer.config.judge || !mt_tracer_is_tracing() || !can_end_a_process(number) || !is_alive(target))
        return;
    struct mt_writer *writer = mt_writer_enter(&writer);
    if (writer) {
        mt_define_kill(&writer->definitions, target, number);
        mt_writer_leave(writer);
    }
}

static bool is_new_path(const char *path)
{
    uint32_t key = mt_crc(MT_CRC_SEED, path, strnlen(path, PATH_MAX)) | 1;
    for (size_t i = 0; i < MT_COUNT(late_paths); i++) {
        uint32_t held = 0;
        if (atomic_compare_exchange_strong(&late_paths[i], &held, key) || held == key)
            return !held;
    }
    return false;
}

/* These records are never condensed. A leak check needs all; a server that starts helpers for ever names
 * each program once more, which is enough to tell that it cannot be traced. */
static bool is_worth_noting(const char *path)
{
    static MT_THREAD_LOCAL bool was_noted;
    if (*path) /* an empty one takes back the attempt before it */
        was_noted = mt_tracer.config.judge || spawn_count++ < SPAWNS_NOTED || is_new_path(path);
    return was_noted;
}

void mt_children_note_spawn(pid_t child, const char *path)
{
    if (!mt_tracer_is_tracing() || !mt_memory_is_readable((uintptr_t)path) || !is_worth_noting(path))
        return;
    struct mt_writer *writer = mt_writer_enter(&writer);
    if (writer) {
        mt_define_spawn(&writer->definitions, child, path);
        mt_writer_leave(writer);
    }
}

/* Its pid stays inside libc, so it is noted only if it cannot join the run, under a pid that no process has.
 */
void mt_children_note_shell(void)
{
    if (!mt_tracer_is_tracing())
        return;
    const char *preloaded = environ ? mt_environment_get("LD_PRELOAD") : NULL;
    const char *own = mt_loader_own_module()->l_name;
    const char *slash = strrchr(own, '/');
    if (!preloaded || !strstr(preloaded, slash ? slash + 1 : own))
        mt_children_note_spawn(INT_MAX, _PATH_BSHELL);
}

/* The thread that called vfork() waits meanwhile, so its writer is free. */
void mt_children_note_vfork_exec(const char *path)
{
    pid_t pid = (pid_t)MT_SYSCALL(SYS_getpid);
    if (pid != mt_tracer.pid)
        mt_children_note_spawn(pid, path);
}

static void read_pid(void *argument)
{
    int *pidfd_then_pid = argument;
    char path[MT_PROC_PATH_BYTES], text[512];
    mt_proc_read(mt_proc_path(path, "/proc/thread-self/fdinfo/", *pidfd_then_pid, ""), text, sizeof text);
    *pidfd_then_pid = (int)mt_proc_field(text, "\nPid:", 10);
}

void mt_children_note_spawn_by_pidfd(int pidfd, const char *path)
{
    int number = pidfd;
    if (mt_private_stack_run(read_pid, &number) && number > 0)
        mt_children_note_spawn(number, path);
}

static bool note_children_of(int tid, void *context)
{
    char path[MT_PROC_PATH_BYTES], text[32 << 10];
    const char *at =
        mt_proc_read(mt_proc_path(path, "/proc/self/task/", tid, "/children"), text, sizeof text);
    for (; *at; at += *at != '\0')
        mt_define_numbers(context, MT_RECORD_UNREAPED, (const uint64_t[]){mt_scan_number(&at, 10)}, 1);
    return true;
}

void mt_children_note_unreaped(struct mt_stream *definitions)
{
    mt_proc_visit_numbers("/proc/self/task", note_children_of, definitions);
}
