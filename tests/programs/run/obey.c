/* For each number on stdin, keeps a block of that size and answers "ok". */
#include <stdio.h>
#include <stdlib.h>

static void *volatile kept;

static __attribute__((noinline)) void keep(size_t bytes)
{
    kept = malloc(bytes);
}

int main(void)
{
    char line[32];
    while (fgets(line, sizeof line, stdin)) {
        keep(strtoul(line, NULL, 10));
        puts("ok");
        fflush(stdout);
    }
    return 0;
}
