/* Allocates from 65,536 different stacks, or with `deep` four times as many, of which few differ near their
 * inner end. A block's size depends on its whole path, and one in three is kept. */
#include <stdlib.h>
#include <string.h>

#define FRAME static __attribute__((noinline, noclone))

static unsigned last_depth = 16;
static void *volatile kept;
static volatile unsigned returns; /* counted after each call, so that none is a tail call */

FRAME void left(unsigned depth, unsigned path);
FRAME void right(unsigned depth, unsigned path);

static inline __attribute__((always_inline)) void allocate(unsigned path)
{
    kept = malloc(1 + path % 251);
    if (path % 3)
        free(kept);
}

FRAME void left(unsigned depth, unsigned path)
{
    if (depth == last_depth) {
        allocate(path);
    } else {
        left(depth + 1, path);
        right(depth + 1, path | 1U << depth);
    }
    returns += 1;
}

FRAME void right(unsigned depth, unsigned path)
{
    if (depth == last_depth) {
        allocate(path);
    } else {
        right(depth + 1, path | 1U << depth);
        left(depth + 1, path);
    }
    returns += 2;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "deep") == 0)
        last_depth += 2;
    left(0, 0);
    return 0;
}
