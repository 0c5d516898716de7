#include "tracer/snapshot/pages.h"

#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/leaks/thread_roots.h"
#include "tracer/leaks/wipe.h"
#include "tracer/libc/exports.h"
#include "tracer/libc/libc.h"
#include "tracer/os/memory.h"
#include "tracer/process/own_break.h"

enum { PAGES_AT_ONCE = 4096, OBJECT_ALIGNMENT = 16, MOST_BLOCKS_IN_PAGE = (64 << 10) / 8 + 1 };

struct range_list {
    struct mt_array ranges;
    bool has_failed;
};

static void add_range(struct mt_range range, void *context)
{
    struct range_list *list = context;
    struct mt_range *place = mt_array_push(&list->ranges, sizeof *place);
    list->has_failed |= !place;
    if (place)
        *place = (struct mt_range){mt_page_round_down(range.start), mt_page_round_up(range.end)};
}

static bool add_mapping(uintptr_t start, uintptr_t end, void *list)
{
    add_range((struct mt_range){start, end}, list);
    return true;
}

static void list_other_memory(const struct mt_readable *readable, struct range_list *list)
{
    for (const struct link_map *module = mt_loader_executable(); module;
         module = mt_exports_next_module(module)) {
        size_t count;
        for (const ElfW(Phdr) *segment = mt_loader_segments(module, &count); count; count--, segment++)
            if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
                add_mapping(module->l_addr + segment->p_vaddr,
                            module->l_addr + segment->p_vaddr + segment->p_memsz, list);
    }
    mt_thread_roots_visit_stacks(readable, add_range, list);
    mt_mappings_visit(add_mapping, list);
    mt_own_break_visit(add_mapping, list);
    for (struct mt_range own = mt_memory_next_region(0); own.start != UINTPTR_MAX;
         own = mt_memory_next_region(own.end))
        add_range(own, list);
}

static void sort_ranges(struct mt_range *ranges, size_t count)
{
    for (size_t gap = count; gap > 1;) {
        gap = gap / 3 + 1;
        for (size_t i = gap; i < count; i++) {
            struct mt_range moved = ranges[i];
            size_t place = i;
            for (; place >= gap && ranges[place - gap].start > moved.start; place -= gap)
                ranges[place] = ranges[place - gap];
            ranges[place] = moved;
        }
    }
}

/* mincore() counts a page that was only ever read, though all of those share one. move_pages() tells them
 * from pages that were filled with zeros. Where it is refused, it is safer to promise less. */
static bool is_only_read(uintptr_t page)
{
    const char *bytes = (const char *)page;
    if (!mt_memory_is_readable(page) || *bytes || memcmp(bytes, bytes + 1, mt_page_bytes() - 1) != 0)
        return false;
    int node = -1;
    return MT_SYSCALL(SYS_move_pages, 0, 1, &page, NULL, &node, 0) < 0 || node < 0;
}

static void add_resident(struct mt_range range, struct range_list *runs)
{
    uint8_t entries[PAGES_AT_ONCE] = {0};
    while (range.start < range.end && !runs->has_failed) {
        size_t count = MT_MIN((range.end - range.start) / mt_page_bytes(), PAGES_AT_ONCE);
        /* There is a hole where the list of regions itself was, until it grew. */
        long rc;
        while ((rc = MT_SYSCALL(SYS_mincore, range.start, count * mt_page_bytes(), entries)) == -ENOMEM &&
               count > 1)
            count /= 2;
        runs->has_failed = rc < 0 && rc != -ENOMEM;
        for (size_t i = 0; i < count; i++, range.start += mt_page_bytes()) {
            struct mt_range *last = (struct mt_range *)runs->ranges.items + runs->ranges.count - 1;
            if (rc < 0 || !(entries[i] & 1) || is_only_read(range.start))
                continue;
            if (runs->ranges.count && last->end == range.start)
                last->end += mt_page_bytes();
            else
                add_range((struct mt_range){range.start, range.start + 1}, runs);
        }
    }
}

bool mt_pages_find_resident(const struct mt_readable *readable, struct mt_array *runs)
{
    struct range_list others = {0}, found = {0};
    list_other_memory(readable, &others);
    add_range((struct mt_range){mt_page_round_down(UINTPTR_MAX), 0}, &others); /* ends the walk below */
    found.has_failed |= others.has_failed;
    sort_ranges(others.ranges.items, others.ranges.count);
    const struct mt_range *other = others.ranges.items;
    const struct mt_region *region = readable->regions.items;
    uintptr_t from = 0;
    for (size_t i = 0; i < readable->regions.count && !found.has_failed; i++, region++) {
        if (region->is_file || !region->writable)
            continue;
        for (from = MT_MAX(from, region->start); other->start < region->end; other++) {
            add_resident((struct mt_range){from, other->start}, &found);
            from = MT_MAX(from, other->end);
        }
        add_resident((struct mt_range){from, region->end}, &found);
    }
    mt_array_free(&others.ranges);
    *runs = found.ranges;
    return !found.has_failed;
}

struct split {
    const struct mt_block_index *index;
    const uint32_t *nodes;
    uint32_t *pinned_bytes;
    struct mt_snapshot_facts *facts;
    size_t (*usable_size)(void *); /* or NULL */
    size_t header_bytes;
    uint32_t first; /* no block before it reaches this page */

    /* The stacks of one page's blocks: a hash table of 1 + node << 32 | count */
    uint64_t stacks[2 * MOST_BLOCKS_IN_PAGE];
};

static struct mt_range extent_of(const struct split *split, uint32_t number)
{
    const struct mt_indexed_block *block = &split->index->blocks[number];
    size_t bytes = split->index->identities[number].size;
    if (block->is_object)
        return (struct mt_range){block->start,
                                 block->start + ((bytes + OBJECT_ALIGNMENT - 1) & -OBJECT_ALIGNMENT)};
    if (split->usable_size && (!block->needs_care || mt_memory_is_readable(block->start - sizeof(size_t))))
        bytes = MT_MAX(bytes, split->usable_size((void *)block->start));
    return (struct mt_range){block->start - split->header_bytes, block->start + bytes};
}

static size_t overlap(struct mt_range a, struct mt_range b)
{
    uintptr_t start = MT_MAX(a.start, b.start), end = MT_MIN(a.end, b.end);
    return end > start ? end - start : 0;
}

static uint64_t *stack_entry(struct split *split, size_t slots, uint32_t node)
{
    size_t slot = (node * MT_GOLDEN >> 32) % slots;
    while (split->stacks[slot] && split->stacks[slot] >> 32 != node)
        slot = (slot + 1) % slots;
    return &split->stacks[slot];
}

/* Among the blocks from `first` up to `end`. The first also gets what does not divide. */
static void share(struct split *split, uint32_t end, uint32_t bytes)
{
    size_t slots = 2 * (size_t)(end - split->first);
    uint32_t stack_count = 0, left = bytes;
    memset(split->stacks, 0, slots * sizeof *split->stacks);
    for (uint32_t i = split->first; i < end; i++) {
        uint64_t *entry = stack_entry(split, slots, split->nodes[i]);
        stack_count += !*entry;
        *entry = (uint64_t)split->nodes[i] << 32 | ((uint32_t)*entry + 1);
    }
    for (uint32_t i = split->first; i < end && stack_count; i++) {
        uint64_t *entry = stack_entry(split, slots, split->nodes[i]);
        uint32_t part = bytes / stack_count / MT_MAX((uint32_t)*entry, 1);
        split->pinned_bytes[i] += part;
        left -= part;
    }
    split->pinned_bytes[split->first] += left;
}

static void split_page(struct split *split, struct mt_range page)
{
    const struct mt_block_index *index = split->index;
    while (split->first < index->count && extent_of(split, split->first).end <= page.start)
        split->first++;
    size_t asked = 0, taken = 0;
    uint32_t end = split->first;
    for (; end < index->count && index->blocks[end].start - split->header_bytes < page.end &&
           end - split->first < MOST_BLOCKS_IN_PAGE;
         end++) {
        uintptr_t start = index->blocks[end].start;
        asked += overlap(page, (struct mt_range){start, start + index->identities[end].size});
        taken += overlap(page, extent_of(split, end));
    }
    /* An interpreter's blocks may lie inside one of malloc's. */
    taken = MT_MIN(taken, mt_page_bytes());
    asked = MT_MIN(asked, taken);
    split->facts->block_bytes += asked;
    split->facts->rounding_bytes += taken - asked;
    *(end == split->first ? &split->facts->empty_bytes : &split->facts->pinned_bytes) +=
        mt_page_bytes() - taken;
    if (end > split->first && taken < mt_page_bytes())
        share(split, end, (uint32_t)(mt_page_bytes() - taken));
}

void mt_pages_split(const struct mt_array *runs, const struct mt_block_index *index, const uint32_t *nodes,
                    uint32_t *pinned_bytes, struct mt_snapshot_facts *facts)
{
    struct split split = {index, nodes, .facts = facts, .usable_size = mt_wipe_usable_size()};
    split.pinned_bytes = pinned_bytes;
    if (split.usable_size && facts->allocator == MT_ALLOCATOR_GLIBC)
        split.header_bytes = MT_LIBC_CHUNK_HEADER_BYTES;
    facts->flags |= MT_SNAPSHOT_HAS_PAGES | (split.usable_size ? MT_SNAPSHOT_HAS_ROUNDING : 0);
    const struct mt_range *run = runs->items;
    for (size_t i = 0; i < runs->count; i++, run++)
        for (uintptr_t page = run->start; page < run->end; page += mt_page_bytes())
            split_page(&split, (struct mt_range){page, page + mt_page_bytes()});
}
