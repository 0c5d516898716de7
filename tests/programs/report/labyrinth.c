/* Allocates from 65,536 different stacks, of which few differ near their inner end. A block's size depends on
 * its whole path, and one in three is kept. */
#include <stdlib.h>

#define FRAME static __attribute__((noinline, noclone))

enum { DEPTH = 16 };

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
    if (depth == DEPTH) {
        allocate(path);
    } else {
        left(depth + 1, path);
        right(depth + 1, path | 1U << depth);
    }
    returns += 1;
}

FRAME void right(unsigned depth, unsigned path)
{
    if (depth == DEPTH) {
        allocate(path);
    } else {
        right(depth + 1, path | 1U << depth);
        left(depth + 1, path);
    }
    returns += 2;
}

int main(void)
{
    left(0, 0);
    return 0;
}
