/* own_new.h: replaces only plain new and delete, with blocks that malloc's free would not accept. The C++
 * runtime builds its array, nothrow and sized forms on these. */
#pragma once

#include "keep.h"

#include <new>

#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wsized-deallocation"

enum { HEADER_BYTES = 16 };
static volatile int live_blocks;

NOINLINE void *keep_under_own_new(size_t size)
{
    return static_cast<char *>(malloc(HEADER_BYTES + size)) + HEADER_BYTES;
}

NOINLINE void *operator new(size_t size)
{
    live_blocks = live_blocks + 1;
    return keep_under_own_new(size);
}

NOINLINE void operator delete(void *block) noexcept
{
    live_blocks = live_blocks - 1;
    free(static_cast<char *>(block) - HEADER_BYTES);
}

extern "C" void use_own_new()
{
    void *volatile blocks[] = {operator new(100), operator new[](200), operator new(300, std::nothrow)};
    CHECK(live_blocks == 3);
    operator delete(blocks[0], 100);
    operator delete[](blocks[1]);
    operator delete(blocks[2], std::nothrow);
    CHECK(live_blocks == 0);
    sink = operator new[](1008);
}
