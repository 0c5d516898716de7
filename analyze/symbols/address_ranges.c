#include "symbols/address_ranges.h"

GArray *mt_address_ranges_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct mt_address_range));
}

void mt_address_ranges_add(GArray *ranges, uint64_t low, uint64_t high, size_t item)
{
    struct mt_address_range range = {.low = low, .high = high, .item = item};
    if (low < high)
        g_array_append_val(ranges, range);
}

static int by_start_then_widest(const void *left, const void *right)
{
    const struct mt_address_range *a = left, *b = right;
    if (a->low != b->low)
        return a->low < b->low ? -1 : 1;
    return (a->high < b->high) - (a->high > b->high);
}

void mt_address_ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, by_start_then_widest);
    uint64_t reach = 0;
    for (guint i = 0; i < ranges->len; i++) {
        struct mt_address_range *range = &g_array_index(ranges, struct mt_address_range, i);
        reach = MAX(reach, range->high);
        range->reach = reach;
    }
}

static const struct mt_address_range *search_below(const struct mt_address_range *all, size_t count,
                                                   uint64_t address)
{
    while (count-- > 0 && all[count].reach > address)
        if (all[count].high > address)
            return &all[count];
    return NULL;
}

const struct mt_address_range *mt_address_ranges_find(const GArray *ranges, uint64_t address)
{
    const struct mt_address_range *all = (const void *)ranges->data;
    size_t started = 0, limit = ranges->len;
    while (started < limit) {
        size_t middle = started + (limit - started) / 2;
        if (all[middle].low <= address)
            started = middle + 1;
        else
            limit = middle;
    }
    return search_below(all, started, address);
}

const struct mt_address_range *mt_address_ranges_next(const GArray *ranges, uint64_t address,
                                                      const struct mt_address_range *found)
{
    const struct mt_address_range *all = (const void *)ranges->data;
    return search_below(all, (size_t)(found - all), address);
}
