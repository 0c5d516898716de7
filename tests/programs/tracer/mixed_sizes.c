/* Keeps blocks of four very different sizes, interleaved, among blocks that it frees. It makes the clock
 * leap, so that to `auto` mode it is a service with quiet hours, in which the live table fills up and is
 * thinned, and busy moments, in which the interval rises. With an argument, it then waits for a line and
 * writes enough history for all that to be condensed. */
#define _GNU_SOURCE
#include <memtrace/memtrace.h>

#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    EXACT_ALLOCATIONS = 100000,
    ROUNDS = 120000,
    FIRST_BUSY_ROUND = 90000,
    LAST_BUSY_ROUND = 105000,
    ROUNDS_PER_QUIET_SECOND = 1000
};

static time_t leaped_seconds;
static void *volatile sink;

static int read_leaping_clock(clockid_t clock, struct timespec *now)
{
    int rc = clock_gettime(clock, now);
    now->tv_sec += leaped_seconds;
    return rc;
}

/* The tracer ignores a program's clock_gettime, so the test says where in the library its clock is. */
static void replace_tracers_clock(void)
{
    const char *offset = getenv("CLOCK_SOURCE_OFFSET");
    Dl_info tracer;
    if (!offset || !dladdr(dlsym(RTLD_DEFAULT, "malloc"), &tracer))
        abort();
    *(__typeof__(&read_leaping_clock) *)((char *)tracer.dli_fbase + strtoul(offset, NULL, 16)) =
        read_leaping_clock;
}

static void sleep_a_second(void)
{
    usleep(1);
    leaped_seconds++;
}

/* While every call is still recorded: only thinning can make its figure an estimate. */
__attribute__((noinline)) void keep_early(void)
{
    sink = malloc(40);
}

__attribute__((noinline)) void keep_tiny(int round)
{
    sink = malloc(8 + (size_t)round % 3 * 8);
}

__attribute__((noinline)) void keep_small(void)
{
    sink = calloc(3, 50);
}

__attribute__((noinline)) void keep_medium(void)
{
    sink = realloc(malloc(100), 3000);
}

__attribute__((noinline)) void keep_large(void)
{
    sink = malloc(200000);
}

__attribute__((noinline)) void keep_nothing(void)
{
    sink = malloc(256);
    free(sink);
}

/* A large block is sampled at any interval, which lets the tracer notice that things are quiet. */
static void calm_down(void)
{
    for (int second = 0; second < 20; second++) {
        sleep_a_second();
        sink = malloc(4 << 20);
        free(sink);
    }
}

static int bury_history(void)
{
    memtrace_mark("kept");
    if (write(STDOUT_FILENO, "waiting\n", 8) != 8 || read(STDIN_FILENO, &(char){0}, 1) != 1)
        return 1;
    for (int i = 0; i < 1500000; i++) {
        memtrace_pool_alloc("noise", &leaped_seconds, (size_t)random());
        memtrace_pool_free("noise", &leaped_seconds);
    }
    return 0;
}

int main(int count, char **words)
{
    (void)words;
    replace_tracers_clock();
    for (int i = 0; i < EXACT_ALLOCATIONS; i++)
        keep_nothing();
    calm_down();
    for (int i = 0; i < 10000; i++) {
        if (i % ROUNDS_PER_QUIET_SECOND == 0)
            sleep_a_second();
        keep_early();
    }
    for (int round = 0; round < ROUNDS; round++) {
        if (round % ROUNDS_PER_QUIET_SECOND == 0 && (round < FIRST_BUSY_ROUND || round > LAST_BUSY_ROUND))
            sleep_a_second();
        if (round == ROUNDS / 2)
            memtrace_mark("half");
        keep_tiny(round);
        if (round % 2 == 0)
            keep_small();
        if (round % 40 == 0)
            keep_medium();
        if (round % 2000 == 0)
            keep_large();
        if (round % 4 == 0)
            keep_nothing();
    }
    return count > 1 ? bury_history() : 0;
}
