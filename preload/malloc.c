/* malloc.c: hooks for the C allocation functions. */
#include "hook.h"
#include "tracer/interpreters/interpreters.h"
#include "tracer/state/after_fork.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

MT_EXPORT void free_sized(void *block, size_t size);
MT_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);

MT_KEPT_AFTER_FORK(first_free, first_realloc);

#define ALLOCATION_HOOK(name, parameters, arguments, size, entry)                       \
    static MT_NOINLINE void *name##_slow parameters                                     \
    {                                                                                   \
        return MT_RECORDED(mt_next.name arguments, size, entry);                        \
    }                                                                                   \
    MT_EXPORT void *name parameters                                                     \
    {                                                                                   \
        return mt_sampler_skips(size) ? mt_next.name arguments : name##_slow arguments; \
    }

ALLOCATION_HOOK(malloc, (size_t size), (size), size, MT_ENTRY_MALLOC)
ALLOCATION_HOOK(calloc, (size_t count, size_t size), (count, size), mt_product(count, size), MT_ENTRY_CALLOC)
ALLOCATION_HOOK(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size,
                MT_ENTRY_ALIGNED_ALLOC)
ALLOCATION_HOOK(memalign, (size_t alignment, size_t size), (alignment, size), size, MT_ENTRY_MEMALIGN)
ALLOCATION_HOOK(valloc, (size_t size), (size), size, MT_ENTRY_VALLOC)
ALLOCATION_HOOK(pvalloc, (size_t size), (size), size, MT_ENTRY_PVALLOC)

static MT_NOINLINE int posix_memalign_slow(void **block, size_t alignment, size_t size)
{
    int rc;
    MT_RECORDED((rc = mt_next.posix_memalign(block, alignment, size)) ? NULL : *block, size,
                MT_ENTRY_POSIX_MEMALIGN);
    return rc;
}

MT_EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    return mt_sampler_skips(size) ? mt_next.posix_memalign(block, alignment, size)
                                  : posix_memalign_slow(block, alignment, size);
}

MT_EXPORT void free(void *block)
{
    mt_hook_free(block);
}

/* Through the symbol, in case the program has its own free. */
static void (*volatile const first_free)(void *) = free;

void free_sized(void *block, size_t size)
{
    (void)size;
    first_free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment, (void)size;
    first_free(block);
}

static MT_NOINLINE void *realloc_slow(void *block, size_t size, enum mt_entry entry)
{
    /* Valgrind's suppressions tell a resize from realloc(NULL). */
    if (block && mt_tracer.config.leaks)
        entry = entry == MT_ENTRY_REALLOC ? MT_ENTRY_REALLOC_OF_BLOCK : MT_ENTRY_REALLOCARRAY_OF_BLOCK;
    if (mt_interpreters_are_in_use() && block && mt_sampler_may_take(size))
        mt_interpreters_before_resize(MT_ORIGIN(), entry);
    struct mt_resize resize;
    mt_resize_begin(&resize, block, entry);
    void *resized = mt_next.realloc(block, size);
    /* NULL means "freed" for a size of 0, and "unchanged" otherwise. */
    return mt_resize_end(&resize, resized, size, resized || !size, entry, MT_ORIGIN());
}

MT_INLINE void *resize(void *block, size_t size, enum mt_entry entry)
{
    return !mt_free_filter_may_hold(block) && mt_sampler_skips(size) ? mt_next.realloc(block, size)
                                                                     : realloc_slow(block, size, entry);
}

MT_EXPORT void *realloc(void *block, size_t size)
{
    return resize(block, size, MT_ENTRY_REALLOC);
}

/* Built on realloc, as libc's own is: forwarding it would come back through the hook. */
MT_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    static void *(*volatile const first_realloc)(void *, size_t) = realloc;
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    return mt_next_is_bypassed() ? first_realloc(block, bytes) : resize(block, bytes, MT_ENTRY_REALLOCARRAY);
}
