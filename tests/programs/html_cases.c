/* Heaps of the shapes that the HTML report's tests need. Each argument names one, and they run in order. */
#define _DEFAULT_SOURCE
#include <memtrace/memtrace.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

enum { MIB = 1 << 20, PAUSE_US = 30 * 1000 };

static void *volatile kept[256];
static volatile size_t kept_count;

FRAME static void two_lines(void)
{
    kept[kept_count++] = malloc(3 * MIB), kept[kept_count++] = malloc(3 * MIB);
    kept[kept_count++] = malloc(4 * MIB);
}

FRAME static void helper(size_t bytes)
{
    kept[kept_count++] = malloc(bytes);
}

FRAME static void popular(size_t bytes)
{
    helper(bytes);
    kept[kept_count++] = malloc(1);
}

/* Four large callers, and 25 that are too narrow to see even together. */
/* clang-format off */
#define FIVE(X, n) X(n##1, 10) X(n##2, 10) X(n##3, 10) X(n##4, 10) X(n##5, 10)
#define CALLERS(X) X(01, MIB) X(02, MIB) X(03, MIB) X(04, MIB) FIVE(X, 1) FIVE(X, 2) FIVE(X, 3) FIVE(X, 4) FIVE(X, 5)
#define DEFINE(n, bytes) FRAME static void caller_##n(void) { popular(bytes); kept[kept_count] = NULL; }
#define CALL(n, bytes) caller_##n();
/* clang-format on */
CALLERS(DEFINE)

FRAME static void many_callers(void)
{
    CALLERS(CALL)
    kept[kept_count] = NULL;
}

/* The heap falls right after each mark, and the first mark is next to the peak. */
FRAME static void marked_burst(void)
{
    usleep(PAUSE_US);
    void *volatile large = malloc(40 * MIB), *volatile larger = malloc(MIB),
                   *volatile rest = malloc(19 * MIB);
    free(larger);
    memtrace_mark("loaded");
    free(large);
    usleep(PAUSE_US);
    memtrace_mark("it's $(touch oops)");
    free(rest);
    usleep(PAUSE_US);
}

FRAME static void other_heaps(void)
{
    static char arena[4096];
    kept[kept_count++] = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memtrace_pool_alloc("a\t'pool' $(touch oops)", arena, sizeof arena);
    kept[kept_count] = NULL;
}

FRAME static void in_scope(void)
{
    memtrace_scope_begin("Parser.Empty");
    helper(5000);
    memtrace_scope_end();
}

static void pause_briefly(void)
{
    usleep(PAUSE_US);
}

static void die(void)
{
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"lines", two_lines},
                 {"callers", many_callers},
                 {"marks", marked_burst},
                 {"heaps", other_heaps},
                 {"scope", in_scope},
                 {"pause", pause_briefly},
                 {"die", die}};
    for (int i = 1; i < argc; i++)
        for (size_t k = 0; k < sizeof cases / sizeof *cases; k++)
            if (strcmp(argv[i], cases[k].name) == 0)
                cases[k].run();
    return 0;
}
