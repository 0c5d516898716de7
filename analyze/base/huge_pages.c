#include "base/huge_pages.h"

#include "common/page_size.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

enum { LARGE_BYTES = 4 << 20 };

void *mt_huge_pages_for(void *block)
{
    size_t bytes = malloc_usable_size(block);
    if (bytes < LARGE_BYTES)
        return block;
    /* All of its pages: advice on a part would split the mapping, which realloc could then no longer move. */
    size_t lead = (uintptr_t)block % mt_page_bytes();
    madvise((char *)block - lead, lead + bytes, MADV_HUGEPAGE);
    return block;
}
