/* leak_scan list|tree|shuffled BLOCKS [lost]: builds that many live blocks, and prints the seconds that one
 * leak scan takes and the bytes that it finds leaked. A `shuffled` list is the worst case: each step is a
 * chain of cache misses. */
#include <memtrace/memtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct node {
    struct node *next, *left, *right;
    long key;
};

static struct node *volatile root;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void build(const char *shape, size_t count)
{
    struct node **nodes = calloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        size_t place = strcmp(shape, "list") == 0 ? i : (size_t)lrand48() % (i + 1);
        nodes[i] = nodes[place];
        nodes[place] = calloc(1, sizeof **nodes);
    }
    for (size_t i = 1; i < count; i++) {
        struct node *parent = nodes[(i - 1) / 2];
        *(strcmp(shape, "tree") != 0 ? &nodes[i - 1]->next
          : i % 2                    ? &parent->left
                                     : &parent->right) = nodes[i];
    }
    root = nodes[0];
    free(nodes);
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    build(words[1], strtoul(words[2], NULL, 10));
    if (count > 3)
        root = NULL;
    double begun = now();
    size_t leaked = memtrace_check_leaks();
    printf("%.2f %zu\n", now() - begun, leaked);
    return 0;
}
