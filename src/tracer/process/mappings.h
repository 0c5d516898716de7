/* mappings.h: the program's own anonymous mappings, as blocks of the heap `mmap` and as roots of the leak
 * scan.
 *
 * The table changes only after the kernel has agreed, so nothing needs undoing and no lock spans a system
 * call. By then another thread may have mapped addresses that were just given up. So a new mapping ends
 * whatever it overlaps, and an unmap spares the mappings that are newer than its ticket. */
#pragma once

#include "arch/cpu.h"
#include "tracer/state/tracer.h"

enum mt_mapping_kind {
    MT_MAPPING_FOREIGN, /* a file's, the allocator's, or unknown */
    MT_MAPPING_RESERVED,
    MT_MAPPING_USABLE,
    MT_MAPPING_ARENA, /* usable, and its block is in a heap of its own, since Python's objects lie in it */
    MT_MAPPING_UNRECORDED, /* usable, but no block: shared memory, or /dev/zero */
};

/* The table may be changed or searched only if this holds. */
MT_INLINE bool mt_mappings_are_kept(void)
{
    return (mt_tracer.config.mmap || mt_tracer.config.scans) && !mt_thread.on_private_stack &&
           mt_tracer_is_tracing();
}

/* Before a call that gives up addresses. */
uint64_t mt_mappings_ticket(void);
enum mt_mapping_kind mt_mappings_kind_at(uintptr_t address);

/* After the call has succeeded. A new block's stack starts in `origin`'s caller. */
void mt_mappings_map(uintptr_t start, size_t bytes, enum mt_mapping_kind kind, enum mt_entry entry,
                     const struct mt_origin *origin);
void mt_mappings_unmap(uintptr_t start, size_t bytes, uint64_t ticket);
void mt_mappings_make_usable(uintptr_t start, size_t bytes, const struct mt_origin *origin);
void mt_mappings_make_unusable(uintptr_t start, size_t bytes);

/* Gets whole pages. Return false to stop. */
typedef bool mt_mapping_visitor(uintptr_t start, uintptr_t end, void *context);

/* The usable ranges in no order, inherited and unrecorded ones too. It never waits, wherever other threads
 * are frozen. A range may have been unmapped a moment ago, or past the hooks, so reads must be checked. */
void mt_mappings_visit(mt_mapping_visitor *visit, void *context);
