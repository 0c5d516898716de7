/* Allocates under every kind of frame, in random orders, so that a remembered stack is often wrong for the
 * next call in a way that only its checks can tell: variable-length arrays move frames about, and leave old
 * return addresses behind in memory that is not written again. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#define FRAME __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static _Thread_local unsigned seed = 1;
static _Thread_local int depth_in_handler;

static void descend(int depth);

FRAME static void plain(int depth)
{
    descend(depth);
    USE(depth);
}

FRAME static void twin(int depth)
{
    descend(depth);
    USE(depth + 1);
}

FRAME static void large(int depth)
{
    char buffer[9000];
    USE(buffer);
    descend(depth);
    USE(buffer);
}

FRAME static void variable(int depth)
{
    char *buffer = alloca(16 * (size_t)(1 + rand_r(&seed) % 6));
    USE(buffer);
    descend(depth);
    USE(buffer);
}

FRAME static void realigned(int depth)
{
    _Alignas(64) char aligned[64];
    char *buffer = alloca(16 * (size_t)(1 + rand_r(&seed) % 3));
    USE(aligned);
    USE(buffer);
    descend(depth);
    USE(aligned);
}

static void handler(int number)
{
    descend(depth_in_handler);
    USE(number);
}

FRAME static void interrupted(int depth)
{
    depth_in_handler = depth;
    raise(SIGUSR1);
    USE(depth);
}

FRAME static void descend(int depth)
{
    static void (*const kinds[])(int) = {plain, twin, variable, variable, variable, realigned, large};
    for (int calls = 1 + rand_r(&seed) % 2; calls > 0; calls--) {
        if (depth == 0) {
            void *block = malloc(24);
            USE(block);
            free(block);
        } else if (rand_r(&seed) % 200 == 0) {
            interrupted(depth - 1);
        } else {
            kinds[rand_r(&seed) % 7](depth - 1);
        }
    }
}

static void *work(void *unused)
{
    for (int i = 0; i < 1500; i++)
        descend(rand_r(&seed) % 8);
    return unused;
}

int main(void)
{
    pthread_t thread;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER}, NULL);
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    seed = 2;
    work(NULL);
    return 0;
}
