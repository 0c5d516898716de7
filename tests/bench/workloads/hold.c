/* Keeps many blocks alive, spread over threads, and prints its peak RSS in KiB.
 * Usage: hold BLOCKS BYTES [THREADS] */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { MAX_THREADS = 1024 };

static long blocks_per_thread;
static size_t bytes;
static pthread_barrier_t all_done;

static void *work(void *list)
{
    for (long i = 0; i < blocks_per_thread; i++) {
        void **block = malloc(bytes);
        if (!block)
            abort();
        *block = list;
        list = block;
    }
    pthread_barrier_wait(&all_done);
    return list;
}

int main(int argc, char **argv)
{
    long threads = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    bytes = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    if (bytes < sizeof(void *) || threads < 1 || threads > MAX_THREADS) {
        fputs("usage: hold BLOCKS BYTES [THREADS]\n", stderr);
        return 2;
    }
    blocks_per_thread = strtol(argv[1], NULL, 10) / threads;
    pthread_t ids[MAX_THREADS];
    pthread_barrier_init(&all_done, NULL, (unsigned)threads);
    for (long i = 0; i < threads; i++)
        pthread_create(&ids[i], NULL, work, NULL);
    for (long i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
    return 0;
}
