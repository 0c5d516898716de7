/* leftovers FIRST SECOND [wait|die]: takes 6 MiB on one line and 5 MiB on each of six others, and frees so
 * many MiB of the first and of the rest. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MIB = 1 << 20, FIRST_MIB = 6, SECOND_MIB = 30 };

static void *first_blocks[FIRST_MIB], *second_blocks[SECOND_MIB];

__attribute__((noipa)) static void build_index(void)
{
    for (int i = 0; i < FIRST_MIB; i++)
        first_blocks[i] = memset(malloc(MIB), 1, MIB);
}

#define FILL(from)                            \
    for (int i = (from); i < (from) + 5; i++) \
    second_blocks[i] = memset(malloc(MIB), 1, MIB)

__attribute__((noipa)) static void fill_caches(void)
{
    FILL(0);
    FILL(5);
    FILL(10);
    FILL(15);
    FILL(20);
    FILL(25);
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    build_index();
    fill_caches();
    for (int i = 0; i < atoi(words[1]); i++)
        free(first_blocks[i]);
    for (int i = 0; i < atoi(words[2]); i++)
        free(second_blocks[i]);
    if (count > 3 && strcmp(words[3], "die") == 0)
        raise(SIGKILL);
    if (count > 3 && puts("ready") >= 0 && fflush(stdout) == 0)
        getchar();
    return 0;
}
