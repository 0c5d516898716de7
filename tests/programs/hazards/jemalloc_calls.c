/* Calls jemalloc's own functions through weak symbols, which the tracer defines even with no jemalloc. */
#include "keep.h"

#include <stdint.h>

__attribute__((weak)) void *mallocx(size_t size, int flags);
__attribute__((weak)) void *rallocx(void *block, size_t size, int flags);
__attribute__((weak)) size_t xallocx(void *block, size_t size, size_t extra, int flags);
__attribute__((weak)) void dallocx(void *block, int flags);
__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);

enum { ALIGNED_256 = 8, ZERO = 0x40 };

NOINLINE char *keep_x_source(void)
{
    char *block = mallocx(100, 0);
    *block = 'x';
    return block;
}

NOINLINE void keep_mallocx(void)
{
    char *block = sink = mallocx(72, ALIGNED_256 | ZERO);
    CHECK((uintptr_t)block % 256 == 0 && block[71] == 0);
    CHECK(xallocx(block, 1 << 30, 0, 0) < 1 << 30);
}

NOINLINE void keep_rallocx(void)
{
    char *block = sink = rallocx(keep_x_source(), 200, 0);
    CHECK(*block == 'x');
}

NOINLINE void keep_xallocx(void)
{
    CHECK(xallocx(keep_x_source(), 98, 0, 0) >= 98);
}

int main(void)
{
    CHECK(mallocx);
    for (int i = 0; i < 2000; i++) {
        keep_mallocx();
        keep_rallocx();
        keep_xallocx();
        dallocx(keep_x_source(), 0);
        sdallocx(keep_x_source(), 100, 0);
        free(keep_x_source());
    }
    return ok();
}
