#include "tracer/leaks/array.h"

#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/os/memory.h"

#include <sys/mman.h>

enum { HUGE_PAGES_FROM_BYTES = 8 << 20 };

int mt_array_reserve(struct mt_array *array, size_t bytes)
{
    if (bytes <= array->capacity_bytes)
        return 0;
    bytes = mt_page_round_up(bytes);
    long address = array->items
                       ? MT_SYSCALL(SYS_mremap, array->items, array->capacity_bytes, bytes, MREMAP_MAYMOVE)
                       : mt_memory_mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address < 0)
        return -ENOMEM;
    if (bytes >= HUGE_PAGES_FROM_BYTES)
        MT_SYSCALL(SYS_madvise, address, bytes, MADV_HUGEPAGE);
    array->items = (void *)address;
    array->capacity_bytes = bytes;
    return 0;
}

void mt_array_free(struct mt_array *array)
{
    if (array->items)
        MT_SYSCALL(SYS_munmap, array->items, array->capacity_bytes);
    *array = (struct mt_array){0};
}
