/* mappings.c: a range ends at the last byte that was asked for, and is cut at page boundaries. */
#include "tracer/process/mappings.h"

#include "common/page_size.h"
#include "tracer/events/events.h"
#include "tracer/output/fault.h"
#include "tracer/process/range_set.h"
#include "tracer/record/record.h"
#include "tracer/state/after_fork.h"

enum { PIECES_PER_EDIT = 8 };

#define ANY_TICKET UINT64_MAX

static _Atomic uint64_t last_serial;

/* A change to the pages [start, end). Events are written between its edits, without the lock. */
struct change {
    uintptr_t start, end;
    uint64_t ticket;
    enum mt_range_set set;        /* that is measured, or added to */
    struct mt_mapped_range added; /* if it is not empty */
    uint64_t bytes;               /* measured, or still to be given to `added.id` */
    bool is_done;
    unsigned ended_count;
    struct mt_mapped_range ended[PIECES_PER_EDIT];
};

MT_KEPT_AFTER_FORK(last_serial);

static void write_end(uint64_t id, uint64_t bytes, bool is_whole)
{
    if (id < mt_tracer.first_id)
        return;
    struct mt_writer *writer = mt_writer_enter(&writer);
    bool is_ready = writer && mt_events_ready(writer);
    if (is_ready && is_whole)
        mt_events_free(writer, id, false);
    else if (is_ready)
        MT_EVENT(writer, MT_RECORD_SHRINK, id, bytes);
    else if (is_whole)
        mt_events_postpone_free(id);
    else
        mt_fault_count(&mt_tracer.status->lost_frees);
    if (writer)
        mt_writer_leave(writer);
}

static void apply(void (*edit)(void *), struct change *change)
{
    for (change->is_done = false; !change->is_done;) {
        change->ended_count = 0;
        if (!mt_range_set_edit(edit, change)) {
            mt_fault_note(MT_FAULT_MEMORY, -ENOMEM);
            mt_fault_count(&mt_tracer.status->lost_frees);
            return;
        }
        for (const struct mt_mapped_range *piece = change->ended; piece < change->ended + change->ended_count;
             piece++)
            write_end(piece->id, piece->end - piece->start, piece->is_whole);
    }
}

static bool cut_locked(const struct change *change, enum mt_range_set set, struct mt_mapped_range *piece)
{
    return mt_range_set_cut_locked(set, change->start, change->end, change->ticket, piece);
}

static void replace_locked(void *argument)
{
    struct change *change = argument;
    for (; change->ended_count < PIECES_PER_EDIT; change->ended_count++) {
        struct mt_mapped_range *piece = &change->ended[change->ended_count];
        if (cut_locked(change, MT_RANGE_SET_USABLE, piece) ||
            cut_locked(change, MT_RANGE_SET_RESERVED, piece))
            continue;
        if (change->added.end) {
            change->added.serial = ++last_serial;
            mt_range_set_add_locked(change->set, &change->added);
        }
        change->is_done = true;
        return;
    }
}

static void reserve_locked(void *argument)
{
    struct change *change = argument;
    for (; change->ended_count < PIECES_PER_EDIT; change->ended_count++) {
        struct mt_mapped_range *piece = &change->ended[change->ended_count];
        change->is_done = !cut_locked(change, MT_RANGE_SET_USABLE, piece);
        if (change->is_done)
            return;
        mt_range_set_add_locked(MT_RANGE_SET_RESERVED,
                                &(struct mt_mapped_range){piece->start, piece->end, .serial = piece->serial});
    }
}

static void commit_locked(void *argument)
{
    struct change *change = argument;
    struct mt_mapped_range piece;
    for (int count = 0; count < PIECES_PER_EDIT; count++) {
        change->is_done = !cut_locked(change, MT_RANGE_SET_RESERVED, &piece);
        if (change->is_done)
            return;
        /* More than was measured is there only if threads race to protect the same pages. */
        uint64_t bytes = piece.end - piece.start;
        piece.id = bytes <= change->bytes ? change->added.id : 0;
        change->bytes -= bytes <= change->bytes ? bytes : 0;
        piece.is_whole = false;
        mt_range_set_add_locked(MT_RANGE_SET_USABLE, &piece);
    }
}

static void measure_locked(void *argument)
{
    struct change *change = argument;
    change->bytes = mt_range_set_bytes_locked(change->set, change->start, change->end);
    change->is_done = true;
}

static struct change change_of(uintptr_t start, size_t bytes)
{
    return (struct change){.start = start, .end = mt_page_round_up(start + bytes), .ticket = ANY_TICKET};
}

static bool may_touch(const struct change *change, enum mt_range_set set)
{
    return change->start < change->end && mt_range_set_may_overlap(set, change->start, change->end);
}

static uint64_t measure(struct change *change, enum mt_range_set set)
{
    change->set = set;
    change->bytes = 0;
    if (may_touch(change, set))
        apply(measure_locked, change);
    return change->bytes;
}

static void clear(struct change *change)
{
    if (may_touch(change, MT_RANGE_SET_USABLE) || may_touch(change, MT_RANGE_SET_RESERVED))
        apply(replace_locked, change);
}

static uint64_t new_block(uint32_t heap, uint64_t bytes, enum mt_entry entry, const struct mt_origin *origin)
{
    bool is_wanted = mt_tracer.config.mmap && mt_tracer.config.mode != MT_MODE_CUSTOM;
    return is_wanted ? mt_record_in_heap(heap, 0, bytes, false, entry, origin) : 0;
}

uint64_t mt_mappings_ticket(void)
{
    return last_serial;
}

enum mt_mapping_kind mt_mappings_kind_at(uintptr_t address)
{
    struct change change = change_of(address, 1);
    if (measure(&change, MT_RANGE_SET_USABLE))
        return MT_MAPPING_USABLE;
    return measure(&change, MT_RANGE_SET_RESERVED) ? MT_MAPPING_RESERVED : MT_MAPPING_FOREIGN;
}

void mt_mappings_map(uintptr_t start, size_t bytes, enum mt_mapping_kind kind, enum mt_entry entry,
                     const struct mt_origin *origin)
{
    struct change change = change_of(start, bytes);
    clear(&change); /* first, or the old and the new would count together in the peak */
    if (kind == MT_MAPPING_FOREIGN)
        return;
    uint64_t id = kind == MT_MAPPING_USABLE  ? new_block(MT_HEAP_MMAP, bytes, entry, origin)
                  : kind == MT_MAPPING_ARENA ? new_block(MT_HEAP_ARENAS, bytes, entry, origin)
                                             : 0;
    change.set = kind == MT_MAPPING_RESERVED ? MT_RANGE_SET_RESERVED : MT_RANGE_SET_USABLE;
    change.added = (struct mt_mapped_range){start, start + bytes, id, .is_whole = true};
    apply(replace_locked, &change);
}

void mt_mappings_unmap(uintptr_t start, size_t bytes, uint64_t ticket)
{
    struct change change = change_of(start, bytes);
    change.ticket = ticket;
    clear(&change);
}

void mt_mappings_make_usable(uintptr_t start, size_t bytes, const struct mt_origin *origin)
{
    /* A compiler that flips pages between writable and executable gets no further than this. */
    if (!mt_range_set_may_overlap(MT_RANGE_SET_RESERVED, start, start + bytes))
        return;
    struct change change = change_of(start, bytes);
    if (!measure(&change, MT_RANGE_SET_RESERVED))
        return;
    change.added.id = new_block(MT_HEAP_MMAP, change.bytes, MT_ENTRY_MPROTECT, origin);
    apply(commit_locked, &change);
    if (change.bytes)
        write_end(change.added.id, change.bytes, false);
}

void mt_mappings_make_unusable(uintptr_t start, size_t bytes)
{
    struct change change = change_of(start, bytes);
    if (may_touch(&change, MT_RANGE_SET_USABLE))
        apply(reserve_locked, &change);
}

struct visit {
    mt_mapping_visitor *visit;
    void *context;
};

static bool visit_pages(uintptr_t start, uintptr_t end, void *context)
{
    const struct visit *visit = context;
    return visit->visit(start, mt_page_round_up(end), visit->context);
}

void mt_mappings_visit(mt_mapping_visitor *visit, void *context)
{
    mt_range_set_visit(MT_RANGE_SET_USABLE, visit_pages, &(struct visit){visit, context});
}
