/* So many blocks, with types in no order, that their embedded names need several records. */
#include <memtrace/memtrace.h>
#include <stdlib.h>

enum { ENTRIES = 600000 };

struct small {
    long value;
};

struct large {
    long values[2];
};

struct entry {
    struct entry *next;
    struct small *small;
    struct large *large;
};

struct entry *entries;

__attribute__((noinline)) void wait_with(size_t bytes)
{
    void *volatile local = malloc(bytes);
    memtrace_snapshot("full");
    free(local);
}

int main(void)
{
    unsigned seed = 1;
    for (int i = 0; i < ENTRIES; i++) {
        struct entry *entry = calloc(1, sizeof *entry);
        if (rand_r(&seed) % 2)
            entry->small = calloc(1, sizeof(struct small));
        else
            entry->large = calloc(1, sizeof(struct large));
        entry->next = entries;
        entries = entry;
    }
    wait_with(1000);
    return 0;
}
