/* A child that execs always signals its parent when it ends. So the analyzer is the child of a go-between,
 * which does not exec and has no exit signal. Both share this process's memory, as after vfork(). */
#include "tracer/leaks/run_analyzer.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/libc/own_functions.h"
#include "tracer/os/message.h"
#include "tracer/os/proc_maps.h"
#include "tracer/output/join.h"
#include "tracer/state/tracer.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

enum { CHILD_STACK_BYTES = 8 << 10, MOST_VARIABLES = 4096, PID_BYTES = 16 };

struct launch {
    char path[PATH_MAX];
    const char **words;
    const char *variables[MOST_VARIABLES];
    bool quiet;
    int outcome; /* the exit status, or a negative errno */
};

/* The mapping's path has its symlinks resolved. */
static bool copy_own_folder(const struct mt_proc_mapping *map, void *line)
{
    const char *slash = strrchr(map->path, '/');
    bool is_own = (uintptr_t)copy_own_folder - map->start < map->end - map->start;
    if (is_own && slash)
        mt_line_add_span(line, map->path, (size_t)(slash + 1 - map->path));
    return !is_own;
}

static int find_program(const char *name, char path[PATH_MAX])
{
    static const char *const places[] = {"", "../bin/", "../../bin/"};
    char folder[PATH_MAX];
    struct mt_line line = mt_line_over(folder, sizeof folder);
    mt_proc_maps_visit(copy_own_folder, &line);
    for (size_t i = 0; folder[0] && i < MT_COUNT(places); i++) {
        line = mt_line_over(path, PATH_MAX);
        mt_line_add(&line, folder);
        mt_line_add(&line, places[i]);
        mt_line_add(&line, name);
        if (MT_SYSCALL(SYS_faccessat, AT_FDCWD, path, X_OK) == 0)
            return 0;
    }
    return -ENOENT;
}

static void copy_environment(const char *variables[MOST_VARIABLES])
{
    size_t count = 0;
    for (char **variable = environ; variable && *variable && count < MOST_VARIABLES - 1; variable++)
        if (strstr(*variable, "LD_PRELOAD=") != *variable && strstr(*variable, "MEMTRACE_") != *variable &&
            strstr(*variable, "LSAN_OPTIONS=") != *variable) /* what these ask for is in the trace */
            variables[count++] = *variable;
    variables[count] = NULL;
}

static int become_analyzer(void *argument)
{
    struct launch *launch = argument;
    long sink = launch->quiet || !mt_message_is_first_stderr(STDERR_FILENO)
                    ? MT_SYSCALL(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY)
                    : STDERR_FILENO;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (sink != fd && MT_SYSCALL(SYS_dup3, sink, fd, 0) < 0)
            MT_SYSCALL(SYS_close, fd);
    /* A closed stderr must not cost the verdict's status. */
    uint64_t blocked = UINT64_C(1) << (SIGPIPE - 1);
    MT_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
    launch->outcome = (int)MT_SYSCALL(SYS_execve, launch->path, launch->words, launch->variables);
    return 0;
}

/* Returns the wait status, or a negative errno. */
static int run_child(int (*work)(void *), struct launch *launch, size_t stack_bytes)
{
    _Alignas(16) char stack[stack_bytes];
    int status = 0, child = MT_LIBC(clone)(work, stack + sizeof stack, CLONE_VM | CLONE_VFORK, launch);
    long rc = child < 0 ? -errno : MT_SYSCALL(SYS_wait4, child, &status, __WALL, NULL);
    return rc < 0 ? (int)rc : status;
}

static int go_between(void *argument)
{
    struct launch *launch = argument;
    for (int number = 1; number < NSIG; number++)
        MT_LIBC(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    launch->outcome = 0;
    int status = run_child(become_analyzer, launch, CHILD_STACK_BYTES);
    if (launch->outcome == 0)
        launch->outcome = status < 0 ? status : WIFEXITED(status) ? WEXITSTATUS(status) : -EINTR;
    return 0;
}

static int run(const char **words, bool quiet)
{
    struct launch launch = {.words = words, .quiet = quiet, .outcome = -EINTR};
    if (find_program(words[0], launch.path) < 0) {
        if (!quiet)
            mt_say("cannot find ", words[0], " beside the library or in ../bin; the trace is ",
                   mt_tracer.run.path, NULL);
        return -ENOENT;
    }
    copy_environment(launch.variables);
    int rc = run_child(go_between, &launch, 2 * (size_t)CHILD_STACK_BYTES);
    rc = rc < 0 ? rc : launch.outcome;
    if (rc < 0 && !quiet)
        mt_say("cannot run ", launch.path, ": ", rc == -EINTR ? "It was killed" : mt_message_error_text(rc),
               NULL);
    return rc;
}

static const char *own_pid(char text[PID_BYTES])
{
    struct mt_line line = mt_line_over(text, PID_BYTES);
    mt_line_add_number(&line, (uint64_t)mt_tracer.pid, 10, 1);
    return text;
}

int mt_run_analyzer_verdict(bool quiet)
{
    const char *name = mt_tracer.config.suppressions;
    char pid[PID_BYTES], path[PATH_MAX];
    mt_join_resolve_path((struct mt_span){name, strlen(name)}, path);
    const char *plain[] = {"memtrace", "verdict", "--pid", own_pid(pid), mt_tracer.run.path, NULL};
    const char *suppressing[] = {"memtrace", "verdict",          "--pid", pid, "--suppressions",
                                 path,       mt_tracer.run.path, NULL};
    return run(name[0] ? suppressing : plain, quiet);
}

int mt_run_analyzer_summary(void)
{
    char pid[PID_BYTES];
    const char *words[] = {"memtrace-report", "--pid", own_pid(pid), mt_tracer.run.path,
                           "--format",        "text",  NULL};
    return run(words, false);
}
