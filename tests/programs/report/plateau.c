/* Holds 32 MiB while it goes on allocating for a while, and then frees it. */
#include <stdlib.h>
#include <threads.h>

enum { HELD_BYTES = 32 << 20, STEPS = 20 };

static void *volatile held, *volatile passing;

int main(void)
{
    held = malloc(HELD_BYTES);
    for (int i = 0; i < STEPS; i++) {
        thrd_sleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
        passing = malloc(1);
        free(passing);
    }
    free(held);
    return 0;
}
