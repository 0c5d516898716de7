/* A heap with a history, for the HTML report. With an argument it is a later version: the cache has doubled,
 * the index is new and the log is gone. */
#define _DEFAULT_SOURCE
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static void *volatile kept[4096];
static size_t kept_count;

/* The sizes vary by a byte either way, or simplified stacks would fold this as a wrapper. */
FRAME static void keep(size_t bytes, size_t blocks)
{
    while (blocks--)
        kept[kept_count++] = malloc(bytes - 1 + blocks % 2 * 2);
}

/* Time passes after each phase, so that the timeline tells them apart. */
#define PHASE(name, bytes, blocks) \
    FRAME static void name(void)   \
    {                              \
        keep(bytes, blocks);       \
        usleep(60 * 1000);         \
        kept[kept_count] = NULL;   \
    }

PHASE(load_config, 1000, 100)
PHASE(fill_cache, 300, 1000)
PHASE(build_index, 70, 100)
PHASE(open_log, 5000, 4)

FRAME static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    kept[kept_count++] = malloc(10000);
}

FRAME static void burst(void)
{
    void *volatile block = malloc(1 << 20);
    usleep(60 * 1000);
    free(block);
    usleep(20 * 1000);
    kept[kept_count] = NULL;
}

int main(int argc, __attribute__((unused)) char **argv)
{
    bool later = argc > 1;
    load_config();
    fill_cache();
    burst();
    descend(3);
    if (later) {
        fill_cache();
        build_index();
    } else {
        open_log();
    }
    return 0;
}
