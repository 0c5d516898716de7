/* Uses the C API. Prints what memtrace_running() and memtrace_retained_bytes() say along the way. */
#include <memtrace/memtrace.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile kept;
static char slab[100][64];

static __attribute__((noipa)) void keep(size_t bytes)
{
    kept = malloc(bytes);
}

static __attribute__((noipa)) void miss_cache(size_t weight)
{
    memtrace_sample(weight);
}

static __attribute__((noipa)) void take_slot(const char *pool, int slot, size_t bytes)
{
    memtrace_pool_alloc(pool, slab[slot], bytes);
}

int main(void)
{
    int at_first = memtrace_running();
    size_t before = memtrace_retained_bytes();
    keep(1);
    keep(600000);
    void *recorded = kept;
    memtrace_stop();
    int when_stopped = memtrace_running();
    free(recorded);
    keep(20);
    miss_cache(1000);
    take_slot("nodes", 99, 64);
    memtrace_start();
    memtrace_mark("warm");
    keep(300);
    memtrace_mark("done");
    keep(4000);

    miss_cache(7);
    miss_cache(70);
    for (int slot = 0; slot < 10; slot++)
        take_slot("nodes", slot, 64);
    take_slot("edges", 0, 16); /* the same address, in another pool */
    for (int slot = 0; slot < 4; slot++)
        memtrace_pool_free("nodes", slab[slot]);
    memtrace_pool_free("nodes", slab[99]);
    memtrace_pool_free("unknown", slab[5]);
    size_t growth = memtrace_retained_bytes() - before;
    printf("%d %d %d %zu\n", at_first, when_stopped, memtrace_running(), growth);
    return 0;
}
