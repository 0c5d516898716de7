/* Allocations whose figures can be worked out by hand: shared callees, and direct and mutual recursion.
 * Retains 3,825 bytes in 13 blocks, and as many more blocks of 1,000 bytes as its argument says. */
#include <stdlib.h>

static void *volatile kept;

static void leaf(size_t bytes)
{
    kept = malloc(bytes);
}

static void left(void)
{
    for (int i = 0; i < 3; i++)
        leaf(1000);
}

static void right(void)
{
    leaf(500);
    kept = malloc(200);
}

static void descend(int depth)
{
    kept = malloc(10);
    if (depth > 0)
        descend(depth - 1);
    else
        leaf(64);
}

static void pong(int rounds);

static void ping(int rounds)
{
    kept = malloc(7);
    if (rounds > 0)
        pong(rounds);
}

static void pong(int rounds)
{
    ping(rounds - 1);
}

static void churn(void)
{
    for (int i = 0; i < 40; i++)
        free(kept = malloc(i < 30 ? 32 : 255));
}

static void spike(void)
{
    void *large = kept = malloc(1 << 20);
    free(kept = malloc(1));
    free(large);
}

static void extra(long count)
{
    while (count-- > 0)
        kept = malloc(1000);
}

int main(int argc, char **argv)
{
    left();
    spike();
    right();
    descend(3);
    ping(2);
    churn();
    extra(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    return 0;
}
