/* Allocates from 255 pools, which is one too many. */
#include <memtrace/memtrace.h>

#include <stdio.h>

int main(void)
{
    for (int i = 0; i < 255; i++) {
        char name[16];
        snprintf(name, sizeof name, "pool%d", i);
        memtrace_pool_alloc(name, name, 8);
    }
    return 0;
}
