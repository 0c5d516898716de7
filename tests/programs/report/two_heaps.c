/* malloc and mmap each peak alone, and are larger together at a third moment.
 * Usage: two_heaps WORKERS CHURN. With no workers, the process does the work itself. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

__attribute__((noipa)) static void *take(size_t bytes)
{
    void *volatile block = malloc(bytes);
    return block;
}

__attribute__((noipa)) static void *take_together(size_t bytes)
{
    void *volatile block = malloc(bytes);
    return block;
}

__attribute__((noipa)) static void *map(size_t bytes)
{
    void *volatile block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block;
}

__attribute__((noipa)) static void *map_together(size_t bytes)
{
    void *volatile block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block;
}

static void work(int steps)
{
    free(take(3 * MIB));
    void *block = take_together(2 * MIB);
    munmap(map_together(2 * MIB), MIB);
    free(block);
    munmap(map(2 * MIB), 2 * MIB);
    for (unsigned random = 1; steps-- > 0; random = random * 1103515245 + 12345)
        free(take(random >> 20));
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    int workers = atoi(words[1]), steps = atoi(words[2]);
    if (!workers)
        work(steps);
    while (workers-- > 0) {
        if (fork() == 0) {
            work(steps);
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
