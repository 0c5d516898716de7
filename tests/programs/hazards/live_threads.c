/* Has 2,000 threads alive at once. Each keeps a block and frees one of its neighbour's. */
#define _GNU_SOURCE
#include "keep.h"

#include <pthread.h>

enum { THREADS = 2000 };

static pthread_barrier_t all_started;
static void *handed_over[THREADS];

KEEPER(keep_in_live_thread, 1, 208)

NOINLINE void keep_for_neighbour(void **block)
{
    *block = malloc(144);
}

static void *run(void *argument)
{
    void **own = argument;
    keep_for_neighbour(own);
    pthread_barrier_wait(&all_started);
    free(handed_over[(own - handed_over + 1) % THREADS]);
    keep_in_live_thread();
    return NULL;
}

int main(void)
{
    static pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], &small, run, &handed_over[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return ok();
}
