/* keep.h: what programs with a known answer share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink __attribute__((unused));

/* Defines a function that leaves `count` blocks allocated. */
#define KEEPER(name, count, size)         \
    NOINLINE void name(void)              \
    {                                     \
        for (int i = 0; i < (count); i++) \
            sink = malloc(size);          \
    }

#define CHECK(condition)                                                    \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            _exit(1);                                                       \
        }                                                                   \
    } while (0)

static inline void reap(pid_t child)
{
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(status == 0);
}

static inline int ok(void)
{
    puts("ok");
    return 0;
}
