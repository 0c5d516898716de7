/* A plugin that holds blocks in its thread-local data, and loses others through each kind of function. */
#define _GNU_SOURCE
#include "cases.h"

#include <malloc.h>

static _Thread_local void *volatile per_thread;

void *keep_per_thread(void *size);
void lose_in_plugin(void);

void *keep_per_thread(void *size)
{
    per_thread = malloc((size_t)size);
    return NULL;
}

__attribute__((constructor)) static void lose_in_constructor(void)
{
    if (getenv("LOSE_IN_CONSTRUCTOR"))
        ESCAPE(malloc(1000));
}

void lose_in_plugin(void)
{
    void *aligned = NULL, *freed = malloc(500);
    REQUIRE(posix_memalign(&aligned, 64, 1) == 0);
    ESCAPE(freed);
    free(freed);
    ESCAPE(calloc(1, 2));
    ESCAPE(aligned_alloc(4, 4));
    ESCAPE(memalign(32, 8));
    char *grown = malloc(1);
    *grown = 'x';
    ESCAPE(grown);
    grown = realloc(grown, 16);
    REQUIRE(*grown == 'x');
    *(void *volatile *)&aligned = NULL;
}
