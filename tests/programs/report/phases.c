/* Allocates in three phases, and waits for a line of input after the first two so that a test can set marks.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;

static void await_line(void)
{
    char c = '\n';
    if (write(STDOUT_FILENO, &c, 1) != 1 || read(STDIN_FILENO, &c, 1) != 1)
        _exit(1);
    usleep(20000);
}

static void *load(void)
{
    kept = malloc(1000);
    return malloc(50000);
}

static void serve(void)
{
    kept = malloc(200);
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker-1");
    kept = malloc(30);
    return unused;
}

int main(void)
{
    void *scratch = load();
    await_line();
    free(scratch);
    serve();
    await_line();
    pthread_t worker;
    return pthread_create(&worker, NULL, work, NULL) || pthread_join(worker, NULL);
}
