/* Leaks 100 bytes, among blocks that are freed. */
#include <stdlib.h>

static void *volatile sink;

__attribute__((noinline)) void leak(void)
{
    sink = malloc(100);
    sink = NULL;
}

int main(void)
{
    leak();
    for (size_t size = 1; size < 1000; size++) {
        sink = malloc(size);
        free(sink);
    }
    return 0;
}
