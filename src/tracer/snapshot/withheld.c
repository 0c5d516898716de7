#include "tracer/snapshot/withheld.h"

#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/leaks/readable.h"
#include "tracer/state/after_fork.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_RANGES = 256, MOST_BYTES = 32 << 20 };

/* Never forgotten: carrying over a page that the copy has anyway does no harm. */
static struct {
    _Atomic uintptr_t start, end;
} ranges[MOST_RANGES];
static _Atomic size_t range_count;

MT_KEPT_AFTER_FORK(ranges, range_count);

struct page {
    uintptr_t address;
    char contents[];
};

struct saving {
    struct mt_array *pages;
    const struct mt_readable *readable;
    bool is_whole;
};

static size_t stride(void)
{
    return sizeof(struct page) + mt_page_bytes();
}

void mt_withheld_note(uintptr_t start, size_t bytes, int advice)
{
    if (advice != MADV_DONTFORK && advice != MADV_WIPEONFORK)
        return;
    uintptr_t end = start + mt_page_round_up(bytes);
    for (size_t i = 0; i < MT_MIN(range_count, (size_t)MOST_RANGES); i++)
        if (ranges[i].start <= start && end <= ranges[i].end)
            return;
    size_t place = range_count++;
    if (place < MOST_RANGES) {
        ranges[place].start = start;
        ranges[place].end = end;
    }
}

static void save_pages(struct mt_range range, void *context)
{
    struct saving *saving = context;
    for (; range.start < range.end && saving->is_whole; range.start += mt_page_bytes()) {
        struct page *page =
            saving->pages->count * stride() < MOST_BYTES ? mt_array_push(saving->pages, stride()) : NULL;
        saving->is_whole = page;
        if (page)
            memcpy(page->contents, (const void *)(page->address = range.start), mt_page_bytes());
    }
}

/* A device's memory must not be read, and is no root. */
static void save_range(struct saving *saving, struct mt_range range)
{
    const struct mt_region *region = saving->readable->regions.items;
    for (size_t i = 0; i < saving->readable->regions.count && region->start < range.end; i++, region++)
        if (region->end > range.start && (!region->is_file || region->is_writable_file))
            mt_readable_visit(
                saving->readable,
                (struct mt_range){MT_MAX(range.start, region->start), MT_MIN(range.end, region->end)},
                save_pages, saving);
}

bool mt_withheld_save(struct mt_array *pages)
{
    if (!range_count)
        return true;
    struct mt_readable readable;
    struct saving saving = {pages, &readable, mt_readable_open(&readable) == 0};
    for (size_t i = 0; i < MT_MIN(range_count, (size_t)MOST_RANGES) && saving.is_whole; i++)
        save_range(&saving, (struct mt_range){ranges[i].start, ranges[i].end});
    mt_readable_close(&readable);
    return saving.is_whole && range_count <= MOST_RANGES;
}

static bool is_zero(const char *page)
{
    return !*page && memcmp(page, page + 1, mt_page_bytes() - 1) == 0;
}

void mt_withheld_restore(const struct mt_array *pages)
{
    for (size_t i = 0; i < pages->count; i++) {
        const struct page *page = (const struct page *)((const char *)pages->items + i * stride());
        bool is_mapped = MT_SYSCALL(SYS_mincore, page->address, 1, &(char){0}) == 0;
        if (is_mapped && (!is_zero((const char *)page->address) || is_zero(page->contents)))
            continue;
        if (MT_SYSCALL(SYS_mmap, page->address, mt_page_bytes(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) > 0)
            memcpy((void *)page->address, page->contents, mt_page_bytes());
    }
}
