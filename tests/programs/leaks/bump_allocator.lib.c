/* An allocator that memtrace has never heard of. Its strdup and its own interface do not go through malloc.
 */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HEADER = 16, ARENA_BYTES = 64 << 20 };

void *bump_alloc(size_t size);
size_t bump_usable_size(void *block);

static void *take(size_t size)
{
    static char *arena;
    static _Atomic size_t used;
    if (!arena)
        arena = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *block = arena + atomic_fetch_add(&used, (size + 2 * (size_t)HEADER) & -(size_t)HEADER) + HEADER;
    ((size_t *)block)[-1] = size;
    return block;
}

size_t bump_usable_size(void *block)
{
    return block ? ((size_t *)block)[-1] : 0;
}

void *bump_alloc(size_t size)
{
    return take(size);
}

void *malloc(size_t size)
{
    return take(size);
}

void *calloc(size_t count, size_t size)
{
    return take(count * size);
}

void *realloc(void *block, size_t size)
{
    size_t kept = bump_usable_size(block);
    return kept ? memcpy(take(size), block, kept < size ? kept : size) : take(size);
}

void free(void *block)
{
    (void)block;
}

char *strndup(const char *text, size_t most)
{
    return memcpy(take(strnlen(text, most) + 1), text, strnlen(text, most));
}

char *strdup(const char *text)
{
    return memcpy(take(strlen(text) + 1), text, strlen(text));
}
