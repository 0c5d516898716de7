#include "base/pair_map.h"
#include "unit.h"

#include <glib.h>

/* Some indexes lie beyond the array when they are added, and within it later. */
static void agrees_with_a_plain_map(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct mt_pair_map map = {0};
    struct mt_map plain = {0};
    unsigned disagreements = 0;
    for (uint32_t value = 1; value < 200000; value++) {
        uint32_t index = g_rand_int(random) % 100000, key = g_rand_int(random) % 3;
        uint64_t *expected = mt_map_claim(&plain, mt_map_pair(index, key));
        disagreements += mt_pair_map_get(&map, index, key) != *expected;
        if (!*expected) {
            *expected = value;
            mt_pair_map_add(&map, index, key, value);
        }
    }
    CU_ASSERT_EQUAL(disagreements, 0);
    CU_ASSERT_EQUAL(map.count, plain.count);
    mt_pair_map_clear(&map);
    mt_map_clear(&plain);
}

static void a_far_index_costs_little(void)
{
    struct mt_pair_map map = {0};
    mt_pair_map_add(&map, UINT32_MAX, 0, 7);
    CU_ASSERT_EQUAL(mt_pair_map_get(&map, UINT32_MAX, 0), 7);
    CU_ASSERT(mt_pair_map_memory_bytes(&map) < 1024);
    mt_pair_map_clear(&map);
}
const CU_TestInfo unit_tests[] = {
    UNIT_TEST(agrees_with_a_plain_map),
    UNIT_TEST(a_far_index_costs_little),
    CU_TEST_INFO_NULL,
};
