/* take.h: takes one snapshot. docs/internals/leak-scan.md tells how. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mt_snapshot_order {
    const char *name;
    uint32_t ticket; /* of the request that it answers; or 0 */

    /* As in struct mt_survey */
    const void *through, *new_block;
    bool is_own_thread;
};

/* Returns 0 once the process has been copied, or the failure recorded. Otherwise nothing was done: -EBUSY
 * says that an earlier copy is still running, and -EAGAIN that this is no moment for one, as inside the
 * allocator. */
int mt_snapshot_take(const struct mt_snapshot_order *order);
