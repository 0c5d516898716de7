#include "tracer/leaks/roots.h"

#include "tracer/exports.h"
#include "tracer/fault.h"
#include "tracer/mappings.h"
#include "tracer/modules.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { MOST_REGIONS = 1 << 16 };

/* Setting `start` claims an entry, and `bytes` then publishes it. */
static struct {
    _Atomic uintptr_t start;
    _Atomic size_t bytes;
} regions[MOST_REGIONS];
static _Atomic size_t region_count;

void mt_roots_add_region(uintptr_t start, size_t bytes)
{
    if (!start || !bytes)
        return;
    for (size_t i = 0; i < MOST_REGIONS; i++) {
        uintptr_t vacant = 0;
        if (regions[i].start || !atomic_compare_exchange_strong(&regions[i].start, &vacant, start))
            continue;
        regions[i].bytes = bytes;
        for (size_t count = region_count;
             count <= i && !atomic_compare_exchange_weak(&region_count, &count, i + 1);) {
        }
        return;
    }
    mt_fault_note(MT_FAULT_MEMORY, -EOVERFLOW);
    mt_fault_count(&mt_tracer.status->lost_allocations);
}

void mt_roots_remove_region(uintptr_t start, size_t bytes)
{
    for (size_t i = 0; bytes && i < region_count; i++) {
        size_t expected = bytes;
        if (regions[i].start == start && atomic_compare_exchange_strong(&regions[i].bytes, &expected, 0)) {
            regions[i].start = 0;
            return;
        }
    }
}

static void mark_writable(struct mt_marker *marker, struct mt_range range)
{
    const struct mt_region *region = marker->readable->regions.items;
    for (size_t i = 0; i < marker->readable->regions.count && region->start < range.end; i++, region++)
        if (region->writable)
            mt_mark_range(marker, (struct mt_range){MT_MAX(range.start, region->start),
                                                    MT_MIN(range.end, region->end)});
}

/* Its segments need not be next to each other, as a library's are. */
static void mark_executable(struct mt_marker *marker, const struct link_map *module)
{
    const ElfW(Phdr) *segment = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    for (size_t count = getauxval(AT_PHNUM); count; count--, segment++) {
        uintptr_t start = module->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            mt_mark_range(marker, (struct mt_range){start, start + segment->p_memsz});
    }
}

/* By name, since a library that merely has an allocator linked in holds the program's pointers too. */
static bool is_allocator(const struct link_map *module)
{
    const char *slash = strrchr(module->l_name, '/'), *name = slash ? slash + 1 : module->l_name;
    return strstr(name, "libjemalloc") == name || strstr(name, "libmimalloc") == name;
}

/* dl_iterate_phdr() would wait for a lock that a halted thread may hold. */
static void mark_modules(struct mt_marker *marker)
{
    const struct link_map *own = mt_modules_link_map(regions), *module = mt_modules_executable(),
                          *allocator = mt_exports_find_next("malloc").module,
                          *libc = mt_exports_find_next("gnu_get_libc_version").module;
    mark_executable(marker, module);
    while ((module = module->l_next)) {
        struct dl_find_object found;
        if (module == own || is_allocator(module) || _dl_find_object(module->l_ld, &found) != 0)
            continue;
        marker->reading_libc = module == libc && module == allocator;
        mark_writable(marker,
                      (struct mt_range){(uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end});
        marker->reading_libc = false;
    }
}

static void mark_copied_files(struct mt_marker *marker)
{
    const struct mt_region *region = marker->readable->regions.items;
    for (size_t i = 0; marker->readable->pagemap >= 0 && i < marker->readable->regions.count; i++, region++)
        if (region->copied_file && !mt_modules_link_map((const void *)region->start))
            mt_mark_range(marker, (struct mt_range){region->start, region->end});
}

static bool mark_mapping(uintptr_t start, uintptr_t end, void *marker)
{
    mt_mark_range(marker, (struct mt_range){start, end});
    return true;
}

/* The array may be the tracer's own, longer copy, into which putenv() has put the program's strings. */
static void mark_environment(struct mt_marker *marker)
{
    char **end = environ;
    while (mt_readable_covers(marker->readable, (uintptr_t)end, sizeof *end) && *end)
        end++;
    mt_mark_range(marker, (struct mt_range){(uintptr_t)environ, (uintptr_t)end});
}

void mt_roots_mark(struct mt_marker *marker)
{
    mark_modules(marker);
    mark_copied_files(marker);
    mt_mappings_visit(mark_mapping, marker);
    mark_environment(marker);
    for (size_t i = 0; i < region_count; i++) {
        uintptr_t start = regions[i].start;
        size_t bytes = regions[i].bytes;
        mt_mark_range(marker, (struct mt_range){start, start + MT_MIN(bytes, UINTPTR_MAX - start)});
    }
    const struct mt_index *index = marker->index;
    for (struct mt_indexed *block = index->blocks; block < index->blocks + index->count; block++)
        if (block->is_root)
            mt_mark_block(marker, block);
}
