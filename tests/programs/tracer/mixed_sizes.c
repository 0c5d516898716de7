/* Keeps blocks of four very different sizes from four functions, interleaved, among blocks that it frees. There are
 * enough for `auto` mode to change its interval, fill its live table and thin it. */
#include <stdlib.h>

enum { ROUNDS = 120000 };

static void *volatile sink;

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

int main(void)
{
    for (int round = 0; round < ROUNDS; round++) {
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
    return 0;
}
