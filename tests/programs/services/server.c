/* A server in small: a cache that fills early, a buffer that swells and empties, sessions that come and go at
 * random, and a steady leak. It stops after the given number of rounds, says so, and waits for its end. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK_BYTES = 1000, LEAKS_PER_ROUND = 20, SESSIONS = 4000, BURST = 2000, ROUND_NS = 4000000 };

#define HOLDER(name)                                \
    static __attribute__((noipa)) void *name(void)  \
    {                                               \
        void *volatile block = malloc(BLOCK_BYTES); \
        return block;                               \
    }

HOLDER(fill_cache)
HOLDER(open_session)
HOLDER(buffer_reply)
HOLDER(leak_request)

static void serve(long round)
{
    static void *sessions[SESSIONS], *replies[BURST];
    static size_t reply_count;
    for (int i = 0; round == 0 && i < SESSIONS; i++)
        sessions[i] = open_session();
    for (int i = 0; i < 400; i++) {
        void **session = &sessions[random() % SESSIONS];
        free(*session);
        *session = open_session();
    }
    for (int i = 0; round < 60 && i < 300; i++)
        fill_cache();
    if (reply_count == BURST)
        while (reply_count > 0)
            free(replies[--reply_count]);
    for (int i = 0; i < 50; i++)
        replies[reply_count++] = buffer_reply();
    for (int i = 0; i < LEAKS_PER_ROUND; i++)
        leak_request();
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000000;
    for (long round = 0; round < rounds; round++) {
        serve(round);
        nanosleep(&(struct timespec){.tv_nsec = ROUND_NS}, NULL);
    }
    return write(STDOUT_FILENO, "done\n", 5) != 5 || read(STDIN_FILENO, &rounds, 1) < 0;
}
