/* Preload this to plant a leak of SLOW_LEAK bytes a second in the first process of a server. The server
 * catches up with it whenever it waits for work. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK_BYTES = 200 };

static pid_t first;
static double start_s, bytes_per_s, leaked_bytes;

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((constructor)) static void start(void)
{
    const char *rate = getenv("SLOW_LEAK");
    bytes_per_s = rate ? atof(rate) : 0;
    first = getpid();
    start_s = now_s();
}

__attribute__((noipa)) static void planted_leak(void)
{
    while (gettid() == first && leaked_bytes < (now_s() - start_s) * bytes_per_s) {
        void *volatile block = malloc(BLOCK_BYTES);
        memset(block, 1, BLOCK_BYTES);
        leaked_bytes += BLOCK_BYTES;
    }
}

#define LEAK_BEFORE(function, ...)          \
    static __typeof__(function) *next;      \
    if (!next)                              \
        next = dlsym(RTLD_NEXT, #function); \
    planted_leak();                         \
    return next(__VA_ARGS__)

int epoll_wait(int set, struct epoll_event *events, int most, int timeout_ms)
{
    LEAK_BEFORE(epoll_wait, set, events, most, timeout_ms);
}

int select(int count, fd_set *readable, fd_set *writable, fd_set *exceptional, struct timeval *timeout)
{
    LEAK_BEFORE(select, count, readable, writable, exceptional, timeout);
}

int sigsuspend(const sigset_t *mask)
{
    LEAK_BEFORE(sigsuspend, mask);
}
