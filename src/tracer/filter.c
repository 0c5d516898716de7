#include "tracer/filter.h"

#include "tracer/memory.h"

#include <errno.h>

enum { COUNTS = 1 << 21 };

static _Atomic uint8_t stop = 1, pass = 0;

struct mt_filter mt_filter = {0, &stop};

int mt_filter_start(void)
{
    _Atomic uint8_t *counts = mt_memory_map(COUNTS);
    if (!counts)
        return -ENOMEM;
    mt_filter = (struct mt_filter){COUNTS - 1, counts};
    return 0;
}

void mt_filter_pass_all(void)
{
    mt_filter.mask = 0;
    mt_filter.counts = &pass;
}
