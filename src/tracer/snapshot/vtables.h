/* vtables.h: recognizes the blocks that start with the vtable pointer of a whole C++ object. For the copy. */
#pragma once

#include "tracer/snapshot/graph_writer.h"

struct mt_vtables {
    struct mt_snapshot_packets *packets;
    const struct mt_readable *readable;
    struct mt_array cache;
    uint32_t count;
};

/* Returns 0 or -ENOMEM. */
int mt_vtables_start(struct mt_vtables *vtables, struct mt_snapshot_packets *packets,
                     const struct mt_readable *readable);

/* 0 if the block has none. A new one's record is written. */
uint32_t mt_vtables_number(struct mt_vtables *vtables, const struct mt_indexed_block *block);
