/* lose.h: each test leaks a size of its own, so a verdict shows who was blamed for what. */
#pragma once

#include <stdlib.h>

static void *volatile slot;

__attribute__((noinline)) static void lose(size_t bytes)
{
    slot = malloc(bytes);
    slot = NULL;
}
