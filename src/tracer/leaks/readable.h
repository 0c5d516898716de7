/* readable.h: which memory a scan may read, and which is worth reading. Must run on the private stack. */
#pragma once

#include "arch/cpu.h"
#include "tracer/leaks/array.h"

struct mt_region {
    uintptr_t start, end;
    bool writable;
    bool is_writable_file; /* and no device */
    bool is_file;          /* or shared: a page that this process has not touched may still hold data */
    bool is_shared, is_io_uring;
    uint64_t inode;
};

struct mt_readable {
    struct mt_array regions; /* of struct mt_region: the readable mappings, in rising order */
    int pagemap;             /* a descriptor, or negative */
};

/* Returns 0, -ENOMEM, or another error if /proc does not list the mappings. Either way, close it. */
int mt_readable_open(struct mt_readable *readable);
void mt_readable_close(struct mt_readable *readable);

/* The region that holds `address`, or NULL. */
const struct mt_region *mt_readable_region(const struct mt_readable *readable, uintptr_t address);

bool mt_readable_covers(const struct mt_readable *readable, uintptr_t start, size_t bytes);

typedef void mt_range_visitor(struct mt_range range, void *context);

/* Visits the readable parts of `range`. A mapping may have guard pages inside it. Pages that were never
 * touched are left out of long ranges, which saves time, and out of files, where they may lie past the end.
 */
void mt_readable_visit(const struct mt_readable *readable, struct mt_range range, mt_range_visitor *visit,
                       void *context);
