/* The child shares our process group, so it needs no help to get Ctrl-C or `kill %1`, and must not get them
 * twice. Nothing in a signal says whether it went to the group or to us alone. So a third member, the
 * witness, holds all signals back and is asked whether it has this one too. It joined the group after us, and
 * the kernel signals a group's newest member first. */
#include "cli/memtrace/launch_private.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool take_pending(const sigset_t *signals)
{
    return sigtimedwait(signals, NULL, &(struct timespec){0}) > 0;
}

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static _Noreturn void be_witness(int socket)
{
    /* `killall memtrace` must reach the launcher alone, or it would look like a signal to the group. */
    prctl(PR_SET_NAME, "signal-witness");
    memset(program_invocation_name, ' ', strlen(program_invocation_name));
    int number;
    while (recv(socket, &number, sizeof number, 0) == sizeof number) {
        sigset_t asked = set_of(number);
        bool seen = take_pending(&asked);
        send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    _exit(0);
}

static void start_witness(struct mt_relay *relay)
{
    int ends[2];
    relay->witness = relay->witness_socket = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    relay->witness = fork();
    if (relay->witness == 0) {
        close(ends[0]);
        be_witness(ends[1]);
    }
    close(ends[1]);
    relay->witness_socket = ends[0];
}

static bool went_to_group(const struct mt_relay *relay, const siginfo_t *info)
{
    bool seen;
    if (send(relay->witness_socket, &info->si_signo, sizeof info->si_signo, MSG_NOSIGNAL) > 0 &&
        recv(relay->witness_socket, &seen, sizeof seen, 0) == sizeof seen)
        return seen;
    return info->si_code == SI_KERNEL; /* with no witness, only a terminal's signals can be recognised */
}

void mt_relay_begin(struct mt_relay *relay)
{
    sigfillset(&relay->held);
    sigprocmask(SIG_BLOCK, &relay->held, &relay->inherited_mask);
    /* While SIGCHLD is ignored, the kernel throws exit statuses away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->inherited_sigchld);
    start_witness(relay);
}

void mt_relay_restore(const struct mt_relay *relay)
{
    sigaction(SIGCHLD, &relay->inherited_sigchld, NULL);
    sigprocmask(SIG_SETMASK, &relay->inherited_mask, NULL);
}

static void pass_on(const struct mt_relay *relay, pid_t child, const siginfo_t *info)
{
    bool has_it = went_to_group(relay, info) && getpgid(child) == getpgrp();
    bool is_from_inside = info->si_code <= 0 && (info->si_pid == child || info->si_pid == getpid());
    if (has_it || is_from_inside)
        return;
    if (info->si_code == SI_QUEUE)
        sigqueue(child, info->si_signo, info->si_value);
    else
        kill(child, info->si_signo);
}

static bool is_job_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool is_in_foreground(void)
{
    return tcgetpgrp(STDIN_FILENO) == getpgrp() || tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void stop_self(int number)
{
    sigset_t only = set_of(number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

/* The shell watches us, so we stop with the job: but only once the child has, since it may first put the
 * terminal in order. A child that a debugger or a `kill -STOP` holds is left to them. */
int mt_relay_wait(struct mt_relay *relay, pid_t child)
{
    int stop_signal = 0, status = 0;
    for (;;) {
        siginfo_t info;
        if (sigwaitinfo(&relay->held, &info) < 0)
            continue;
        if (info.si_signo != SIGCHLD)
            pass_on(relay, child, &info);
        if (is_job_stop(info.si_signo) || info.si_signo == SIGCONT)
            stop_signal = info.si_signo == SIGCONT ? 0 : info.si_signo;
        while (waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) == child) {
            if (WIFEXITED(status) || WIFSIGNALED(status))
                return status;
            if (WIFSTOPPED(status) && is_job_stop(WSTOPSIG(status)) && is_in_foreground())
                stop_signal = WSTOPSIG(status);
        }
        if (WIFSTOPPED(status) && stop_signal) {
            stop_self(stop_signal);
            stop_signal = 0;
        }
    }
}

void mt_relay_end(struct mt_relay *relay)
{
    if (relay->witness > 0) {
        kill(relay->witness, SIGKILL);
        waitpid(relay->witness, NULL, 0);
    }
    if (relay->witness_socket >= 0)
        close(relay->witness_socket);
    while (take_pending(&relay->held)) {
    }
    mt_relay_restore(relay);
}
