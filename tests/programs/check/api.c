/* Calls all of the API. It is C89 and C++98 alike. */
#include <memtrace/memtrace.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

static __attribute__((noinline)) void lose(size_t bytes, int on_purpose)
{
    block = malloc(bytes);
    if (on_purpose)
        memtrace_ignore(block);
    block = NULL;
}

int main(void)
{
    static char slot[8];
    size_t before = memtrace_retained_bytes(), grown, first, second;
    block = malloc(1000);
    grown = memtrace_retained_bytes() - before;
    free(block);

    memtrace_mark("warm");
    memtrace_sample(1);
    memtrace_pool_alloc("slots", slot, sizeof slot);
    memtrace_pool_free("slots", slot);
    memtrace_scope_begin("mine");
    lose(40, 0);
    lose(50, 1);
    memtrace_stop();
    lose(60, 0);
    memtrace_start();
    memtrace_scope_end();
    first = memtrace_check_leaks();
    second = memtrace_check_leaks();
    printf("running %d, retained %d, leaked %d then %d\n", memtrace_running(), (int)grown, (int)first,
           (int)second);
    return 0;
}
