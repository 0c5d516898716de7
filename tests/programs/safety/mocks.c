/* Replaces functions of libc's, as tests do. Exits with 1 if anyone else has called one. */
#define _GNU_SOURCE
#include <stddef.h>
#include <stdlib.h>

static volatile int calls;
static void *volatile kept;

#define MOCK(name)                         \
    long mock_##name(void) __asm__(#name); \
    long mock_##name(void)                 \
    {                                      \
        calls++;                           \
        return 0;                          \
    }

MOCK(clock_gettime)
MOCK(gettimeofday)
MOCK(time)
MOCK(nanosleep)
MOCK(syscall)
MOCK(sigaction)
MOCK(strlen)
MOCK(strcmp)
MOCK(strchr)
MOCK(memcmp)
MOCK(open)
MOCK(write)

static __attribute__((noinline)) void keep(void)
{
    kept = malloc(77);
}

int main(void)
{
    keep();
    for (int i = 0; i < 200000; i++) {
        void *volatile block = malloc(64);
        free(block);
    }
    return calls != 0;
}
