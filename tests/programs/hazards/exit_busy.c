/* Exits while other threads allocate. They go on through the destructors, and die at any instruction. */
#define _GNU_SOURCE
#include "keep.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3 };

static atomic_int warmed_up;

KEEPER(keep_in_busy_thread, 4, 464)
KEEPER(keep_before_busy_exit, 5, 1136)

static void *churn(void *unused)
{
    keep_in_busy_thread();
    for (unsigned n = 0;; n++) {
        void *volatile block = malloc(16 + n % 61 * 24);
        free(block);
        if (n == 5000)
            warmed_up++;
    }
    return unused;
}

int main(void)
{
    keep_before_busy_exit();
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, churn, NULL) == 0);
    while (warmed_up < THREADS)
        usleep(100);
    return ok();
}
