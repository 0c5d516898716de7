/* Two threads replace the blocks of their rings until killed: each always holds RING blocks, or one less. */
#include <pthread.h>
#include <stdlib.h>
#include <threads.h>
#include <unistd.h>

enum { RING = 100, BLOCK_BYTES = 32, BURST = 2000, REST_NS = 4000000 };

static __attribute__((noipa)) void refill(void **slot)
{
    free(*slot);
    *slot = malloc(BLOCK_BYTES);
}

static void *turn(void *unused)
{
    void *ring[RING] = {0};
    for (unsigned long step = 1;; step++) {
        refill(&ring[step % RING]);
        if (step == RING && write(STDOUT_FILENO, "full\n", 5) < 0)
            exit(1);
        if (step % BURST == 0)
            thrd_sleep(&(struct timespec){.tv_nsec = REST_NS}, NULL);
    }
    return unused;
}

int main(void)
{
    pthread_t other;
    if (pthread_create(&other, NULL, turn, NULL) != 0)
        return 1;
    turn(NULL);
}
