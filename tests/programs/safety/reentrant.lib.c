/* An allocator that may be interrupted and entered again at any instruction, as glibc's may not. It never
 * reuses an address and keeps no books, so only calloc and realloc touch memory. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(16) char arena[1 << 30];
static atomic_size_t used;

static void *take(size_t size)
{
    size_t span = (size + 16) & ~(size_t)15, at = atomic_fetch_add(&used, span);
    return at + 2 * span <= sizeof arena ? arena + at : NULL;
}

void *malloc(size_t size)
{
    return take(size);
}

void *calloc(size_t count, size_t size)
{
    return take(count * size);
}

void *realloc(void *old, size_t size)
{
    void *block = take(size);
    return old && block ? memmove(block, old, size) : block;
}

void free(void *block)
{
    (void)block;
}
