/* change_of_pace burst|parent|spikes|forks [quiet]
 * burst: two threads churn until the interval is at its widest, then leak slowly. Prints the peak RSS.
 * parent: churns, rests, and forks a quiet worker.
 * spikes: forks workers that each hold one block of 4 KiB at a time.
 * forks: workers are forked in turn. The busy ones keep a part of their blocks; then a quiet one keeps one.
 */
#define _GNU_SOURCE
#include "../hazards/keep.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>

static pthread_barrier_t together;

KEEPER(keep_first, 10, 64)
KEEPER(keep_later, 10, 64)
KEEPER(keep_in_worker, 1, 200)
KEEPER(keep_in_quiet_worker, 1, 77)

NOINLINE void churn(long count)
{
    for (long i = 0; i < count; i++) {
        void *volatile block = malloc(16 + (size_t)i * 7919 % 4000);
        free(block);
    }
}

static void *burst_then_leak(void *unused)
{
    churn(5000000);
    pthread_barrier_wait(&together);
    for (int i = 0; i < 200; i++) {
        i < 130 ? keep_first() : keep_later();
        usleep(10000);
    }
    return unused;
}

static void burst(void)
{
    pthread_t thread;
    struct rusage usage;
    pthread_barrier_init(&together, NULL, 2);
    CHECK(pthread_create(&thread, NULL, burst_then_leak, NULL) == 0);
    burst_then_leak(NULL);
    pthread_join(thread, NULL);
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss << 10);
}

static void work_busily(void)
{
    for (int i = 0; i < 20000; i++) {
        keep_in_worker();
        sink = malloc(40);
        free(sink);
    }
}

static void spike(void)
{
    for (int i = 0; i < 20000; i++)
        free(sink = malloc(4096));
}

static void run_worker(void (*work)(void))
{
    pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    reap(child);
}

int main(int count, char **words)
{
    if (strcmp(words[1], "burst") == 0) {
        burst();
        return 0;
    }
    if (strcmp(words[1], "parent") == 0) {
        churn(5000000);
        usleep(500000);
        run_worker(keep_in_quiet_worker);
        return 0;
    }
    bool has_spikes = strcmp(words[1], "spikes") == 0;
    for (int worker = 0; worker < (has_spikes ? 300 : 20); worker++)
        run_worker(has_spikes ? spike : work_busily);
    if (count > 2) {
        usleep(500000);
        run_worker(keep_in_quiet_worker);
    }
    return 0;
}
