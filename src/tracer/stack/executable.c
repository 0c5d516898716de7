#include "tracer/stack/executable.h"

#include "common/page_size.h"
#include "tracer/libc/loader.h"
#include "tracer/os/memory.h"
#include "tracer/os/proc_maps.h"
#include "tracer/stack/lossy_map.h"
#include "tracer/state/after_fork.h"

enum { FIRST_BITS = 10, MOST_BITS = 17, EXECUTABLE = 1, NEIGHBOURS_BYTES = 1 << 20 };

_Atomic uint32_t mt_executable_changes;

static struct mt_lossy_map pages; /* to EXECUTABLE, or to a `refusal` */

MT_KEPT_AFTER_FORK(mt_executable_changes, pages);

struct search {
    uintptr_t page;
    uint64_t refusal; /* a "no" that holds until the next change */
};

static uint64_t answer_for(uintptr_t page)
{
    return mt_lossy_map_get(mt_lossy_map_current(&pages), page);
}

static bool note_neighbours(const struct mt_proc_mapping *map, void *context)
{
    const struct search *search = context;
    if (map->end <= search->page)
        return true;
    uintptr_t first = search->page & -(uintptr_t)NEIGHBOURS_BYTES;
    for (uintptr_t page = MT_MAX(map->start, first); page < MT_MIN(map->end, first + NEIGHBOURS_BYTES);
         page += mt_page_bytes())
        if (answer_for(page) != EXECUTABLE)
            mt_lossy_map_put(&pages, page, map->executable ? EXECUTABLE : search->refusal);
    return false;
}

static bool is_in_code_segment(const struct link_map *module, uintptr_t address)
{
    size_t count;
    const ElfW(Phdr) *segments = mt_loader_segments(module, &count);
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD && address - module->l_addr - segment->p_vaddr < segment->p_memsz)
            return segment->p_flags & PF_X;
    return false;
}

bool mt_executable_holds(uintptr_t address)
{
    const struct link_map *module = mt_loader_module_at((const void *)address);
    if (module)
        return is_in_code_segment(module, address);
    struct search search = {mt_page_round_down(address), EXECUTABLE + 1 + (uint64_t)mt_executable_changes};
    if (!mt_memory_is_readable(search.page) ||
        (!pages.table && mt_lossy_map_start(&pages, FIRST_BITS, MOST_BITS) < 0))
        return false;
    uint64_t answer = answer_for(search.page);
    if (answer != EXECUTABLE && answer != search.refusal)
        mt_proc_maps_visit(note_neighbours, &search);
    return answer_for(search.page) == EXECUTABLE;
}
