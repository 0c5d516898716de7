#include "tracer/memory.h"

#include "common/format.h"
#include "common/syscall.h"
#include "tracer/compiler.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum { MOST_REGIONS = 1 << 16 };

/* Only for the RSS figure, so a stale or missing entry does no harm. */
static struct {
    _Atomic(char *) start;
    _Atomic size_t bytes;
} regions[MOST_REGIONS];
static _Atomic size_t region_count, booked_bytes;

static void remember(char *start, size_t bytes)
{
    for (size_t i = 0; i < MOST_REGIONS; i++) {
        char *vacant = NULL;
        if (regions[i].start || !atomic_compare_exchange_strong(&regions[i].start, &vacant, start))
            continue;
        regions[i].bytes = bytes;
        size_t count = region_count;
        while (count <= i && !atomic_compare_exchange_weak(&region_count, &count, i + 1)) {
        }
        return;
    }
}

bool mt_memory_book(size_t bytes)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    MT_SYSCALL(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit);
    if (atomic_fetch_add(&booked_bytes, bytes) + bytes <= limit.rlim_cur / 4 && bytes <= limit.rlim_cur / 8)
        return true;
    mt_memory_unbook(bytes);
    return false;
}

void mt_memory_unbook(size_t bytes)
{
    booked_bytes -= bytes;
}

static char *map_pages(size_t bytes)
{
    long address = MT_SYSCALL(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address < 0 ? NULL : (char *)address;
}

/* `memory` is what mapping `bytes` booked bytes gave. */
static void *settle(char *memory, size_t bytes)
{
    if (memory)
        remember(memory, bytes);
    else
        mt_memory_unbook(bytes);
    return memory;
}

void *mt_memory_map(size_t bytes)
{
    return mt_memory_book(bytes) ? settle(map_pages(bytes), bytes) : NULL;
}

void *mt_memory_map_huge(size_t bytes, size_t small_bytes)
{
    bytes = (bytes + MT_PAGE_BYTES - 1) & -(size_t)MT_PAGE_BYTES;
    if (!mt_memory_book(bytes))
        return NULL;
    char *roomy = map_pages(bytes + MT_HUGE_PAGE_BYTES);
    if (!roomy)
        return settle(map_pages(bytes), bytes);
    size_t before = -((uintptr_t)roomy + small_bytes) % MT_HUGE_PAGE_BYTES;
    char *memory = roomy + before;
    if (before)
        MT_SYSCALL(SYS_munmap, roomy, before);
    MT_SYSCALL(SYS_munmap, memory + bytes, MT_HUGE_PAGE_BYTES - before);
    MT_SYSCALL(SYS_madvise, memory + small_bytes, bytes - small_bytes, MADV_HUGEPAGE);
    return settle(memory, bytes);
}

void mt_memory_keep_small(void *memory, size_t bytes)
{
    MT_SYSCALL(SYS_madvise, memory, bytes, MADV_NOHUGEPAGE);
}

void mt_memory_unmap(void *memory, size_t bytes)
{
    for (size_t i = 0; i < region_count; i++) {
        if (regions[i].start == memory) {
            regions[i].bytes = 0;
            regions[i].start = NULL;
            break;
        }
    }
    MT_SYSCALL(SYS_munmap, memory, bytes);
    mt_memory_unbook(bytes);
}

void mt_memory_discard(void *memory, size_t bytes)
{
    MT_SYSCALL(SYS_madvise, memory, bytes, MADV_DONTNEED);
}

uint64_t mt_memory_resident_bytes(void)
{
    uint64_t pages = 0;
    uint8_t resident[MT_PAGE_BYTES] = {0};
    for (size_t i = 0; i < region_count; i++) {
        char *start = regions[i].start;
        size_t count = (regions[i].bytes + MT_PAGE_BYTES - 1) / MT_PAGE_BYTES;
        for (size_t done = 0, step; done < count; done += step) {
            step = MT_MIN(count - done, sizeof resident);
            if (MT_SYSCALL(SYS_mincore, start + done * MT_PAGE_BYTES, step * MT_PAGE_BYTES, resident) < 0)
                break;
            for (size_t page = 0; page < step; page++)
                pages += resident[page] & 1;
        }
    }
    return pages * MT_PAGE_BYTES;
}
