/* The child of a raw clone() starts threads before it has allocated, so they are the first to notice that it
 * is a new process. Then its first thread, which still has the parent's thread-local state, allocates too. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, LARGE_BYTES = 256 << 20, TURNS = 1000000 };

static pthread_barrier_t together;
static void *volatile kept;

static __attribute__((noinline)) void *keep_in_thread(void *is_child)
{
    pthread_barrier_wait(&together);
    void *volatile block = malloc(LARGE_BYTES);
    pthread_barrier_wait(&together);
    if (is_child)
        kept = block;
    else
        free(block);
    return NULL;
}

static __attribute__((noinline)) void keep_in_first_thread(void)
{
    kept = malloc(LARGE_BYTES + 1);
}

static void churn(void)
{
    for (int turn = 0; turn < TURNS; turn++) {
        void *volatile block = malloc(64);
        free(block);
    }
}

/* libc caches their stacks, so starting them again allocates nothing. */
static void run_threads(void *is_child)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, keep_in_thread, is_child);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(void)
{
    pthread_barrier_init(&together, NULL, THREADS);
    churn();
    run_threads(NULL);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        run_threads(&child);
        churn();
        keep_in_first_thread();
        _exit(0);
    }
    int status;
    return waitpid(child, &status, 0) != child || status != 0;
}
