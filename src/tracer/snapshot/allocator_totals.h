/* allocator_totals.h: asks the allocator how much of its memory is used, and how much is free. */
#pragma once

#include "common/snapshot.h"

enum mt_allocator_kind mt_allocator_find_kind(void);

/* Whether any thread may ask while the others run. If not, ask in a copy of the process. */
bool mt_allocator_totals_are_shared(enum mt_allocator_kind allocator);

/* Takes the allocator's locks, so the calling thread must be outside it. Fills in the totals and their flags,
 * or the failure. */
void mt_allocator_totals_read(struct mt_snapshot_facts *facts);
