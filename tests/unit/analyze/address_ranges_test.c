#include "symbols/address_ranges.h"
#include "unit.h"

enum { SPACE = 200 };

static void check_address(const GArray *ranges, uint64_t address)
{
    size_t covering = 0;
    for (guint i = 0; i < ranges->len; i++) {
        const struct mt_address_range *range = &g_array_index(ranges, struct mt_address_range, i);
        covering += range->low <= address && address < range->high;
    }
    uint64_t latest = address;
    for (const struct mt_address_range *range = mt_address_ranges_find(ranges, address); range;
         range = mt_address_ranges_next(ranges, address, range), covering--) {
        CU_ASSERT(range->low <= latest && address < range->high);
        latest = range->low;
    }
    CU_ASSERT_EQUAL(covering, 0);
}

static void a_search_finds_what_a_scan_does(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t count = 0; count < 60; count++) {
        g_autoptr(GArray) ranges = mt_address_ranges_new();
        for (size_t i = 0; i < count; i++) {
            uint64_t low = g_rand_int(random) % SPACE;
            mt_address_ranges_add(ranges, low, low + g_rand_int(random) % (i % 8 ? 6 : SPACE), i);
        }
        mt_address_ranges_sort(ranges);
        for (uint64_t address = 0; address < SPACE; address++)
            check_address(ranges, address);
    }
}

const CU_TestInfo unit_tests[] = {UNIT_TEST(a_search_finds_what_a_scan_does), CU_TEST_INFO_NULL};
