/* address_ranges.h: finds which of many address ranges, which may nest or overlap, cover an address. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct mt_bounds {
    uint64_t low, high; /* high is the first address past it */
};

struct mt_address_range {
    uint64_t low, high; /* high is the first address past it */
    uint64_t reach;     /* the largest `high` up to here, which ends a backward search */
    size_t item;        /* the caller's */
};

GArray *mt_address_ranges_new(void);
void mt_address_ranges_add(GArray *ranges, uint64_t low, uint64_t high, size_t item);

/* Call once, between adding and finding. */
void mt_address_ranges_sort(GArray *ranges);

/* The covering range that starts last, or NULL. */
const struct mt_address_range *mt_address_ranges_find(const GArray *ranges, uint64_t address);

/* The covering range after `found` in that order, or NULL. */
const struct mt_address_range *mt_address_ranges_next(const GArray *ranges, uint64_t address,
                                                      const struct mt_address_range *found);
