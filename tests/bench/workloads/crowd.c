/* crowd THREADS STACKS CALLS: each thread makes CALLS allocations from random stacks, and frees them at once.
 * Prints the peak RSS in KiB, and the longest time in ns that a batch of calls took. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum { BATCH = 200, MOST_THREADS = 4000, DIGIT_BITS = 2, LEAST_DEPTH = 10 };

static long stacks, calls;
static int path_depth = LEAST_DEPTH;
static _Atomic long longest_ns;
static pthread_barrier_t barrier;
static _Thread_local void *volatile sink;

/* Each key has a path of its own. */
static __attribute__((noinline, noipa)) void descend(long key, int depth)
{
    if (depth == 0) {
        free(sink = malloc(64));
    } else if (key % 4 == 0) {
        descend(key >> DIGIT_BITS, depth - 1);
        __asm__ volatile("nop");
    } else if (key % 4 == 1) {
        descend(key >> DIGIT_BITS, depth - 1);
        __asm__ volatile("nop; nop");
    } else if (key % 4 == 2) {
        descend(key >> DIGIT_BITS, depth - 1);
        __asm__ volatile("nop; nop; nop");
    } else {
        descend(key >> DIGIT_BITS, depth - 1);
    }
    sink = NULL;
}

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *work(void *number)
{
    unsigned seed = (unsigned)(long)number;
    pthread_barrier_wait(&barrier);
    for (long done = 0; done < calls; done += BATCH) {
        long start_ns = now_ns();
        for (int i = 0; i < BATCH; i++)
            descend(rand_r(&seed) % stacks, path_depth);
        long took_ns = now_ns() - start_ns, seen = longest_ns;
        while (took_ns > seen && !atomic_compare_exchange_weak(&longest_ns, &seen, took_ns)) {
        }
    }
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(int count, char **words)
{
    static pthread_t threads[MOST_THREADS];
    long thread_count = count == 4 ? atol(words[1]) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS)
        return 2;
    stacks = atol(words[2]);
    calls = atol(words[3]);
    while (stacks > 1L << DIGIT_BITS * path_depth)
        path_depth++;
    pthread_barrier_init(&barrier, NULL, (unsigned)thread_count);
    for (long i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, work, (void *)i))
            return 1;
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld %ld\n", usage.ru_maxrss, longest_ns);
    return 0;
}
