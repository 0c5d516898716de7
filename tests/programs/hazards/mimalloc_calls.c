/* Calls mimalloc's own functions through weak symbols, which the tracer defines even with no mimalloc.
 * mimalloc builds them on one another, so a block that is counted at each level shows here. */
#define _GNU_SOURCE
#include "keep.h"

#include <stdint.h>
#include <string.h>

#define WEAK __attribute__((weak))
WEAK void *mi_malloc(size_t size);
WEAK void *mi_calloc_aligned(size_t count, size_t size, size_t alignment);
WEAK void *mi_realloc(void *block, size_t size);
WEAK char *mi_strdup(const char *text);
WEAK int mi_posix_memalign(void **block, size_t alignment, size_t size);
WEAK void mi_free(void *block);
WEAK void mi_free_size(void *block, size_t size);
WEAK void *mi_heap_new(void);
WEAK void *mi_heap_malloc(void *heap, size_t size);
WEAK void *mi_heap_malloc_aligned(void *heap, size_t size, size_t alignment);
WEAK void mi_heap_delete(void *heap);
WEAK void mi_heap_destroy(void *heap);

enum { ROUNDS = 2000 };

NOINLINE char *keep_mi_source(void)
{
    char *block = mi_malloc(100);
    *block = 'm';
    return block;
}

NOINLINE void keep_mi_family(void)
{
    char *zeroed = mi_calloc_aligned(3, 24, 128);
    void *aligned;
    CHECK((uintptr_t)zeroed % 128 == 0 && zeroed[71] == 0);
    CHECK(mi_posix_memalign(&aligned, 64, 40) == 0 && (uintptr_t)aligned % 64 == 0);
    CHECK(strcmp(mi_strdup("fifteen letters"), "fifteen letters") == 0);
}

NOINLINE void keep_mi_realloc(void)
{
    CHECK(*(char *)mi_realloc(keep_mi_source(), 300) == 'm');
}

NOINLINE void keep_mi_heap_destroyed(void *heap)
{
    for (int i = 0; i < ROUNDS; i++) {
        sink = mi_heap_malloc(heap, i % 500 ? 56 : 1 << 20);
        sink = mi_heap_malloc_aligned(heap, 88, 256);
    }
}

NOINLINE void keep_mi_heap_deleted(void *heap)
{
    for (int i = 0; i < ROUNDS; i++)
        sink = mi_heap_malloc(heap, 120);
}

int main(void)
{
    CHECK(mi_malloc);
    for (int i = 0; i < ROUNDS; i++) {
        keep_mi_family();
        keep_mi_realloc();
        mi_free(keep_mi_source());
        mi_free_size(keep_mi_source(), 100);
        free(keep_mi_source());
    }
    void *heap = mi_heap_new ? mi_heap_new() : NULL;
    keep_mi_heap_deleted(heap);
    if (heap) {
        mi_heap_delete(heap);
        keep_mi_heap_destroyed(heap = mi_heap_new());
        mi_heap_destroy(heap);
    }
    return ok();
}
