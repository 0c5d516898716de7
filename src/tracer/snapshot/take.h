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

/* Returns once the process has been copied. The calling thread must be outside the allocator, or the tracer's
 * own. Returns false, having done nothing, if it is not possible just now. */
bool mt_snapshot_take(const struct mt_snapshot_order *order);
