#include "base/huge_pages.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGE_BYTES = 4 << 20 };

void *mt_huge_pages_for(void *block)
{
    size_t bytes = malloc_usable_size(block);
    if (bytes < LARGE_BYTES)
        return block;
    /* All of its pages: advice on a part would split the mapping, which realloc could then no longer move. */
    size_t lead = (uintptr_t)block % (size_t)getpagesize();
    madvise((char *)block - lead, lead + bytes, MADV_HUGEPAGE);
    return block;
}
