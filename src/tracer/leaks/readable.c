#include "tracer/leaks/readable.h"

#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/os/memory.h"
#include "tracer/os/proc_maps.h"

#include <fcntl.h>
#include <string.h>

enum { LONG_FILE_RANGE_BYTES = 64 << 10, PAGES_AT_ONCE = 4096 };

#define PRESENT (UINT64_C(1) << 63)
#define SWAPPED (UINT64_C(1) << 62) /* or a guard page, which only some kernels tell apart */

static bool add_region(const struct mt_proc_mapping *map, void *context)
{
    struct mt_array *regions = context;
    if (!map->readable)
        return true;
    struct mt_region *region = mt_array_push(regions, sizeof *region);
    if (!region) {
        mt_array_free(regions);
        return false;
    }
    bool is_device = strncmp(map->path, "/dev/", strlen("/dev/")) == 0 &&
                     strcmp(map->path, "/dev/zero") != 0 &&
                     strncmp(map->path, "/dev/shm/", strlen("/dev/shm/")) != 0;
    *region = (struct mt_region){map->start,
                                 map->end,
                                 map->writable,
                                 map->writable && map->path[0] == '/' && !is_device,
                                 map->shared || map->path[0] == '/',
                                 map->shared,
                                 strstr(map->path, "[io_uring]"),
                                 map->inode};
    return true;
}

int mt_readable_open(struct mt_readable *readable)
{
    *readable = (struct mt_readable){.pagemap = -1};
    int rc = mt_proc_maps_visit(add_region, &readable->regions);
    if (rc < 0)
        return rc;
    readable->pagemap =
        (int)MT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    return readable->regions.count ? 0 : -ENOMEM;
}

void mt_readable_close(struct mt_readable *readable)
{
    if (readable->pagemap >= 0)
        MT_SYSCALL(SYS_close, readable->pagemap);
    mt_array_free(&readable->regions);
}

static const struct mt_region *end_of(const struct mt_readable *readable)
{
    return (const struct mt_region *)readable->regions.items + readable->regions.count;
}

static const struct mt_region *first_ending_after(const struct mt_readable *readable, uintptr_t address)
{
    const struct mt_region *low = readable->regions.items;
    for (const struct mt_region *high = end_of(readable); low < high;) {
        const struct mt_region *middle = low + (high - low) / 2;
        if (middle->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct mt_region *mt_readable_region(const struct mt_readable *readable, uintptr_t address)
{
    const struct mt_region *region = first_ending_after(readable, address);
    return region < end_of(readable) && region->start <= address ? region : NULL;
}

bool mt_readable_covers(const struct mt_readable *readable, uintptr_t start, size_t bytes)
{
    return mt_readable_region(readable, start) && mt_readable_region(readable, start + bytes - 1);
}

/* Returns where it had to stop, since the kernel would not say more. */
static uintptr_t visit_touched(int pagemap, struct mt_range range, bool is_shared, mt_range_visitor *visit,
                               void *context)
{
    uint64_t entries[PAGES_AT_ONCE] = {0};
    uint8_t cached[PAGES_AT_ONCE] = {0}; /* written through an earlier mapping, or by another process */
    while (range.start < range.end) {
        uintptr_t page = range.start / mt_page_bytes();
        size_t wanted = MT_MIN((range.end - 1) / mt_page_bytes() + 1 - page, PAGES_AT_ONCE);
        long got =
            MT_SYSCALL(SYS_pread64, pagemap, entries, wanted * sizeof *entries, page * sizeof *entries);
        if (got < (long)sizeof *entries)
            break;
        if (is_shared)
            MT_SYSCALL(SYS_mincore, page * mt_page_bytes(), wanted * mt_page_bytes(), cached);
        for (size_t i = 0; i < (size_t)got / sizeof *entries; i++) {
            uintptr_t end = MT_MIN((page + i + 1) * mt_page_bytes(), range.end);
            if (entries[i] & PRESENT || ((entries[i] & SWAPPED || cached[i] & 1) &&
                                         mt_memory_is_readable(mt_page_round_down(range.start))))
                visit((struct mt_range){range.start, end}, context);
            range.start = end;
        }
    }
    return range.start;
}

void mt_readable_visit(const struct mt_readable *readable, struct mt_range range, mt_range_visitor *visit,
                       void *context)
{
    for (const struct mt_region *region = first_ending_after(readable, range.start);
         region < end_of(readable) && region->start < range.end; region++) {
        struct mt_range part = {MT_MAX(range.start, region->start), MT_MIN(range.end, region->end)};
        if (readable->pagemap >= 0 &&
            (region->is_writable_file ||
             (part.end - part.start >= (region->is_file ? LONG_FILE_RANGE_BYTES : mt_page_bytes()))))
            part.start = visit_touched(readable->pagemap, part, region->is_shared, visit, context);
        while (part.start < part.end) {
            uintptr_t hole = mt_memory_first_unreadable(part.start, part.end);
            if (hole > part.start)
                visit((struct mt_range){part.start, MT_MIN(hole, part.end)}, context);
            part.start = hole + mt_page_bytes();
        }
    }
}
