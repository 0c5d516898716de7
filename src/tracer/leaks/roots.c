#include "tracer/leaks/roots.h"

#include "tracer/interpreters/python.h"
#include "tracer/libc/exports.h"
#include "tracer/libc/libc.h"
#include "tracer/os/slot_list.h"
#include "tracer/output/fault.h"
#include "tracer/process/mappings.h"
#include "tracer/process/own_break.h"
#include "tracer/state/after_fork.h"

#include <unistd.h>

static struct mt_slot_list regions; /* from start to length */

MT_KEPT_AFTER_FORK(regions);

void mt_roots_add_region(uintptr_t start, size_t bytes)
{
    if (!start || !bytes || mt_slot_list_add(&regions, start, bytes))
        return;
    mt_fault_note(MT_FAULT_MEMORY, -EOVERFLOW);
    mt_fault_count(&mt_tracer.status->lost_allocations);
}

void mt_roots_remove_region(uintptr_t start, size_t bytes)
{
    if (bytes)
        mt_slot_list_remove(&regions, start, bytes);
}

static void mark_writable(struct mt_marker *marker, struct mt_range range)
{
    const struct mt_region *region = marker->heap.readable->regions.items;
    for (size_t i = 0; i < marker->heap.readable->regions.count && region->start < range.end; i++, region++)
        if (region->writable)
            mt_marker_range(marker, (struct mt_range){MT_MAX(range.start, region->start),
                                                      MT_MIN(range.end, region->end)});
}

/* For the executable and the loader. The kernel maps them, and lets others use the gaps between segments. */
static void mark_segments(struct mt_marker *marker, const struct link_map *module)
{
    size_t count;
    for (const ElfW(Phdr) *segment = mt_loader_segments(module, &count); count; count--, segment++) {
        uintptr_t start = module->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            mt_marker_range(marker, (struct mt_range){start, start + segment->p_memsz});
    }
}

/* dl_iterate_phdr() would wait for a lock that a paused thread may hold. */
static void mark_modules(struct mt_marker *marker)
{
    const struct link_map *own = mt_loader_own_module(), *module = mt_loader_executable(),
                          *allocator = mt_exports_find_next("malloc").module,
                          *loader = mt_loader_itself().module;
    marker->source = (struct mt_root_source){MT_ROOT_DATA, .module = module};
    mark_segments(marker, module);
    while ((module = mt_exports_next_module(module))) {
        struct mt_loaded_span found;
        if (module == own || mt_loader_is_allocator_library(module) ||
            !mt_loader_find((uintptr_t)module->l_ld, &found))
            continue;
        marker->source = (struct mt_root_source){MT_ROOT_DATA, .module = module,
                                                 .is_libc = module == allocator && mt_libc_is_module(module)};
        if (module == loader)
            mark_segments(marker, module);
        else
            mark_writable(marker, (struct mt_range){found.start, found.end});
    }
}

static bool mark_mapping(uintptr_t start, uintptr_t end, void *context)
{
    struct mt_marker *marker = context;
    marker->source.mapping++;
    mt_marker_range(marker, (struct mt_range){start, end});
    return true;
}

static void mark_written_files(struct mt_marker *marker)
{
    const struct mt_region *trace = mt_readable_region(marker->heap.readable, (uintptr_t)mt_tracer.header);
    const struct mt_region *region = marker->heap.readable->regions.items;
    for (size_t i = 0; marker->heap.readable->pagemap >= 0 && i < marker->heap.readable->regions.count;
         i++, region++)
        if (region->is_writable_file && trace && region->inode != trace->inode &&
            !mt_loader_module_at((const void *)region->start))
            mark_mapping(region->start, region->end, marker);
}

/* The array may be the tracer's own, longer copy, into which putenv() has put the program's strings. */
static void mark_environment(struct mt_marker *marker)
{
    char **end = environ;
    while (mt_readable_covers(marker->heap.readable, (uintptr_t)end, sizeof *end) && *end)
        end++;
    mt_marker_range(marker, (struct mt_range){(uintptr_t)environ, (uintptr_t)end});
}

void mt_roots_mark(struct mt_marker *marker)
{
    mark_modules(marker);
    marker->source = (struct mt_root_source){.kind = MT_ROOT_MAPPING};
    mark_written_files(marker);
    mt_mappings_visit(mark_mapping, marker);
    mt_own_break_visit(mark_mapping, marker);
    marker->source = (struct mt_root_source){.kind = MT_ROOT_ENVIRONMENT};
    mark_environment(marker);
    marker->source.kind = MT_ROOT_DECLARED;
    for (size_t i = 0; i < regions.count; i++) {
        uintptr_t start = regions.slots[i].key;
        size_t bytes = regions.slots[i].value;
        mt_marker_range(marker, (struct mt_range){start, start + MT_MIN(bytes, UINTPTR_MAX - start)});
    }
    const struct mt_block_index *index = marker->heap.index;
    for (struct mt_indexed_block *block = index->blocks; block < index->blocks + index->count; block++)
        if (block->is_root || (mt_python_runtime.module && !block->needs_care &&
                               mt_python_is_immortal((const char *)block->start, block->bytes)))
            mt_marker_root_block(marker, block);
}
