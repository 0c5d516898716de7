/* range_set.h: ordered sets of address ranges that do not overlap, for mappings.c.
 *
 * Changes take a lock. It is held for a few tree steps and never across a call of
 * the program's, and always on the private stack: no signal handler, freezing signal or fork() meets it held.
 * Questions that are asked often, or while threads are frozen, do without it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mt_range_set { MT_RANGE_SET_USABLE, MT_RANGE_SET_RESERVED, MT_RANGE_SET_COUNT };

struct mt_mapped_range {
    uintptr_t start, end;
    uint64_t id;     /* of the block that it is part of; 0 if none was recorded */
    uint64_t serial; /* rises with each mapping made */
    bool is_whole;   /* it is all of its block */
};

/* False means surely not. */
bool mt_range_set_may_overlap(enum mt_range_set set, uintptr_t start, uintptr_t end);

/* In no order. Ranges that change meanwhile may or may not be visited. Return false to stop. */
void mt_range_set_visit(enum mt_range_set set, bool (*visit)(uintptr_t start, uintptr_t end, void *context),
                        void *context);

/* Runs `work` with the lock. Returns false, without calling it, if there is no memory. */
bool mt_range_set_edit(void (*work)(void *), void *argument);

/* How many adds and cuts one edit is sure to have memory for. */
enum { MT_RANGE_SET_STEPS_PER_EDIT = 64 };

void mt_range_set_add_locked(enum mt_range_set set, const struct mt_mapped_range *range);

/* Takes out the lowest piece that lies in [start, end) and has a serial of at most `newest`, if there is one.
 */
bool mt_range_set_cut_locked(enum mt_range_set set, uintptr_t start, uintptr_t end, uint64_t newest,
                             struct mt_mapped_range *piece);

uint64_t mt_range_set_bytes_locked(enum mt_range_set set, uintptr_t start, uintptr_t end);
