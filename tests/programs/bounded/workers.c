/* A forking server. Usage: workers COUNT KIND [setuid|chroot|marks|half]...
 * Each worker allocates the same blocks; KIND says how it lives and ends. */
#define _GNU_SOURCE
#include <memtrace/memtrace.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AT_ONCE = 3, NOBODY = 65534, LONG_STEPS = 250000 };

// NOLINTBEGIN(bugprone-macro-parentheses): it is a definition
#define ALLOCATOR(name)                                    \
    __attribute__((noipa)) static void *name(size_t bytes) \
    {                                                      \
        void *volatile block = malloc(bytes);              \
        return block;                                      \
    }
// NOLINTEND(bugprone-macro-parentheses)
ALLOCATOR(scratch)
ALLOCATOR(spike)
ALLOCATOR(kept)

static const char *kind;
static char **options;

static bool has(const char *option)
{
    for (char **word = options; *word; word++)
        if (strcmp(*word, option) == 0)
            return true;
    return false;
}

static bool is(const char *name)
{
    return strcmp(kind, name) == 0;
}

__attribute__((noipa)) static void *serve(void *handed_over)
{
    unsigned random = 1;
    for (int i = 0; i < (is("long") ? LONG_STEPS : 10); i++) {
        random = random * 1103515245 + 12345;
        free(scratch(is("long") ? random >> 20 : 64));
    }
    void *large = spike(5000);
    kept(100);
    free(large);
    free(handed_over);
    return NULL;
}

static void *serve_in_thread(void *handed_over)
{
    prctl(PR_SET_NAME, "helper");
    return serve(handed_over);
}

static void work(char *program)
{
    pthread_t thread;
    if (is("exec"))
        execl(program, program, "0", "served", NULL);
    if (is("threads") && pthread_create(&thread, NULL, serve_in_thread, scratch(64)) == 0)
        pthread_join(thread, NULL);
    if (has("marks"))
        memtrace_mark("worker");
    /* The second pass uses the stacks that the first defined, in a process that has ended by then. */
    for (volatile int pass = 0; pass <= is("orphans"); pass++) {
        pid_t parent = getpid();
        if (pass == 1 && fork() > 0)
            _exit(0);
        while (pass == 1 && getppid() == parent)
            usleep(100);
        serve(NULL);
    }
    if (is("killed"))
        raise(SIGKILL);
    _exit(is("failed"));
}

static void fork_until_killed(_Atomic int *started, int workers, char *program)
{
    while (*started < workers) {
        if (fork() == 0) {
            if (++*started <= workers)
                work(program);
            _exit(0);
        }
        wait(NULL);
    }
    for (;;)
        pause();
}

/* Each server is stopped at some point, goes on beside the next one, and is killed at another point. */
static void supervise(int workers, char *program)
{
    _Atomic int *started =
        mmap(NULL, sizeof *started, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (pid_t last = 0, server; *started < workers || last; last = server) {
        server = 0;
        if (*started < workers && (server = fork()) == 0)
            fork_until_killed(started, workers, program);
        usleep(rand() % 10000);
        if (last)
            kill(last, SIGCONT);
        usleep(rand() % 10000);
        if (last)
            kill(last, SIGKILL);
        if (server)
            kill(server, SIGSTOP);
        for (siginfo_t ended; waitid(P_ALL, 0, &ended, WEXITED | WNOHANG) == 0 && ended.si_pid;) {
        }
    }
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    int workers = atoi(words[1]);
    kind = words[2];
    options = words + 3;
    if (is("served"))
        serve(NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if ((has("chroot") && chroot(".") < 0) || (has("setuid") && setuid(NOBODY) < 0))
        return 3;
    if (is("supervised"))
        supervise(workers, words[0]);
    for (int worker = 0; worker < workers && !is("supervised"); worker++) {
        if (has("half") && worker == workers / 2) {
            while (wait(NULL) > 0) {
            }
            memtrace_mark("half");
        }
        if (fork() == 0)
            work(words[0]);
        for (int i = 0; worker >= AT_ONCE && i <= is("orphans"); i++)
            wait(NULL);
    }
    while (wait(NULL) > 0) {
    }
    return 0;
}
