/* Threads resize one another's blocks, through one arena and past the thread caches, so the address that a
 * realloc gives up is another thread's before the call has returned. */
#define _GNU_SOURCE
#include "keep.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, SLOTS = 8 };

static _Atomic(void *) slots[SLOTS];

NOINLINE void keep_while_resized(unsigned turn)
{
    void *block = realloc(atomic_exchange(&slots[turn % SLOTS], NULL), turn % 3 ? 1100 + turn % 7 * 900 : 90);
    free(atomic_exchange(&slots[turn / 3 % SLOTS], block));
}

NOINLINE void keep_last_resize(int slot)
{
    slots[slot] = realloc(slots[slot], 9000);
}

static void *run(void *unused)
{
    for (unsigned turn = 0; turn < 20000; turn++)
        keep_while_resized(turn);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    mallopt(M_ARENA_MAX, 1);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, run, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int slot = 0; slot < SLOTS; slot++)
        keep_last_resize(slot);
    return ok();
}
