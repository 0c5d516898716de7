/* workers COUNT PAIRS: forks workers in turn, as a server does for its connections. Each makes so many malloc
 * and free pairs, from 50 stacks of 12 frames. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACKS = 50, DEPTH = 9 };

static void *descend(unsigned key, int depth);

#define BRANCH(name, number)                                             \
    static __attribute__((noinline)) void *name(unsigned key, int depth) \
    {                                                                    \
        void *block = depth ? descend(key, depth - 1) : malloc(64);      \
        __asm__ volatile("" : : "r"(number) : "memory");                 \
        return block;                                                    \
    }
BRANCH(left, 0)
BRANCH(right, 1)

static void *descend(unsigned key, int depth)
{
    return (key & 1 ? right : left)(key >> 1, depth);
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    for (long workers = atol(words[1]); workers > 0; workers--) {
        if (fork() == 0) {
            for (long pairs = atol(words[2]); pairs > 0; pairs--)
                free(descend((unsigned)(pairs % STACKS), DEPTH));
            _exit(0);
        }
        int status;
        if (wait(&status) < 0 || status)
            return 1;
    }
    return 0;
}
