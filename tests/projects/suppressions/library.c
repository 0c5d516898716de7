/* A library that leaks BYTES when it is called, and one more when it is loaded. */
#include <stdlib.h>

static void *volatile slot;

__attribute__((noinline)) static void lose(size_t bytes)
{
    slot = malloc(bytes);
    slot = NULL;
}

__attribute__((constructor)) static void load(void)
{
    lose(BYTES + 1);
    slot = NULL;
}

void library_start(void)
{
    lose(BYTES);
    slot = NULL;
}
