/* jemalloc.c: hooks for jemalloc's own interface. */
#include "extension.h"
#include "tracer/state/after_fork.h"

#include <malloc.h>

MT_EXPORT void *mallocx(size_t size, int flags);
MT_EXPORT void *rallocx(void *block, size_t size, int flags);
MT_EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags);
MT_EXPORT void dallocx(void *block, int flags);
MT_EXPORT void sdallocx(void *block, size_t size, int flags);

enum { LOG_ALIGNMENT_MASK = 0x3f, ZERO = 0x40 };

MT_KEPT_AFTER_FORK(extension);

#define REAL(function)                                                         \
    __extension__({                                                            \
        static struct mt_extension extension = {.name = #function};            \
        (__typeof__(function) *)(void (*)(void))mt_extension_real(&extension); \
    })

static void *emulate(void *old, size_t size, int flags)
{
    return mt_extension_emulate(old, size, (size_t)1 << (flags & LOG_ALIGNMENT_MASK), flags & ZERO);
}

void *mallocx(size_t size, int flags)
{
    __typeof__(mallocx) *real = REAL(mallocx);
    if (mt_sampler_skips(size))
        return real ? real(size, flags) : emulate(NULL, size, flags);
    return MT_RECORDED(real ? real(size, flags) : emulate(NULL, size, flags), size, MT_ENTRY_MALLOCX);
}

void *rallocx(void *block, size_t size, int flags)
{
    __typeof__(rallocx) *real = REAL(rallocx);
    struct mt_resize resize;
    mt_resize_begin(&resize, block, MT_ENTRY_RALLOCX);
    void *resized = real ? real(block, size, flags) : emulate(block, size, flags);
    return mt_resize_end(&resize, resized, size, resized, MT_ENTRY_RALLOCX, MT_ORIGIN());
}

/* Returns the block's size, which is less than `size` if it could not grow in place. */
size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
    __typeof__(xallocx) *real = REAL(xallocx);
    struct mt_resize resize;
    mt_resize_begin(&resize, block, MT_ENTRY_XALLOCX);
    size_t granted = real ? real(block, size, extra, flags) : malloc_usable_size(block);
    bool resized = granted >= size;
    mt_resize_end(&resize, resized ? block : NULL, resized ? size + MT_MIN(extra, granted - size) : 0,
                  resized, MT_ENTRY_XALLOCX, MT_ORIGIN());
    return granted;
}

void dallocx(void *block, int flags)
{
    __typeof__(dallocx) *real = REAL(dallocx);
    mt_hook_forget(block, MT_CALLER());
    if (real)
        real(block, flags);
    else
        mt_next.free(block);
}

void sdallocx(void *block, size_t size, int flags)
{
    __typeof__(sdallocx) *real = REAL(sdallocx);
    mt_hook_forget(block, MT_CALLER());
    if (real)
        real(block, size, flags);
    else
        mt_next.free(block);
}
