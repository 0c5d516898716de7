#include "tracer/os/helper_process.h"

#include "common/syscall.h"
#include "tracer/libc/own_functions.h"
#include "tracer/os/memory.h"
#include "tracer/state/tracer.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { STACK_BYTES = 64 << 10 };
enum state { DEAD, IDLE, WORKING };

/* Not private futexes: the kernel's wake at the helper's end is not one. */
static void wait_while(struct mt_helper_process *helper, enum state state)
{
    while (helper->state == state)
        MT_SYSCALL(SYS_futex, &helper->state, FUTEX_WAIT, state);
}

static bool change(struct mt_helper_process *helper, uint32_t from, enum state to)
{
    bool changed = atomic_compare_exchange_strong(&helper->state, &from, to);
    MT_SYSCALL(SYS_futex, &helper->state, FUTEX_WAKE, 1);
    return changed;
}

static int serve(void *argument)
{
    struct mt_helper_process *helper = argument;
    MT_SYSCALL(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    while (MT_SYSCALL(SYS_getppid) == mt_tracer.pid) {
        wait_while(helper, IDLE);
        if (!helper->work)
            break;
        helper->work(helper->argument);
        change(helper, WORKING, IDLE);
    }
    return 0;
}

/* The first child in a new pid namespace would be its init, and its end would close the namespace. */
static bool children_share_pids(void)
{
    struct stat own = {0}, next = {0};
    MT_SYSCALL(SYS_newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid", &own, 0);
    MT_SYSCALL(SYS_newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid_for_children", &next, 0);
    return own.st_ino == next.st_ino;
}

int mt_helper_process_start(struct mt_helper_process *helper)
{
    *helper = (struct mt_helper_process){.stack = mt_memory_map(STACK_BYTES)};
    if (!helper->stack || !children_share_pids())
        return -ECHILD;
    helper->state = IDLE;
    int pid = MT_LIBC(clone)(serve, (char *)helper->stack + STACK_BYTES,
                             CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED | CLONE_CHILD_CLEARTID,
                             helper, NULL, NULL, &helper->state);
    if (pid < 0) {
        helper->state = DEAD;
        return -errno;
    }
    helper->pid = pid;
    return 0;
}

bool mt_helper_process_run(struct mt_helper_process *helper, void (*work)(void *), void *argument)
{
    helper->work = work;
    helper->argument = argument;
    if (change(helper, IDLE, WORKING))
        wait_while(helper, WORKING);
    return helper->state != DEAD;
}

void mt_helper_process_end(struct mt_helper_process *helper)
{
    if (helper->pid) {
        mt_helper_process_run(helper, NULL, NULL);
        while (MT_SYSCALL(SYS_wait4, helper->pid, NULL, __WALL, NULL) == -EINTR) {
        }
    }
    if (helper->stack)
        mt_memory_unmap(helper->stack, STACK_BYTES);
    *helper = (struct mt_helper_process){0};
}
