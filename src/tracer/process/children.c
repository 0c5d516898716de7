#include "tracer/process/children.h"

#include "common/syscall.h"
#include "tracer/events/writer.h"
#include "tracer/os/memory.h"
#include "tracer/output/definitions.h"

#include <signal.h>
#include <sys/wait.h>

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

void mt_children_note_spawn(pid_t child, const char *path)
{
    if (!mt_tracer_is_tracing())
        return;
    struct mt_writer *writer = mt_writer_enter(&writer);
    if (writer) {
        if (mt_memory_is_readable((uintptr_t)path))
            mt_define_spawn(&writer->definitions, child, path);
        mt_writer_leave(writer);
    }
}

/* The thread that called vfork() waits meanwhile, so its writer is free. */
void mt_children_note_vfork_exec(const char *path)
{
    pid_t pid = (pid_t)MT_SYSCALL(SYS_getpid);
    if (pid != mt_tracer.pid)
        mt_children_note_spawn(pid, path);
}
