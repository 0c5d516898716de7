#include "racing.h"
#include "unit.h"

#include "tracer/stack/lossy_map.h"

enum { KEYS = 1 << 15, TURNS = 400000 };

static struct mt_lossy_map map;

static uint64_t value_of(uint64_t key)
{
    return key * 7 + 1;
}

static uint64_t get(uint64_t key)
{
    return mt_lossy_map_get(mt_lossy_map_current(&map), key);
}

static unsigned put_what_is_missing(unsigned index)
{
    unsigned faults = 0;
    uint64_t state = index;
    for (int turn = 0; turn < TURNS; turn++) {
        uint64_t key = 1 + race_random(&state) % KEYS, value = get(key);
        if (!value)
            mt_lossy_map_put(&map, key, value_of(key));
        faults += value && value != value_of(key);
    }
    return faults;
}

static void a_full_cache_never_answers_wrongly(void)
{
    CU_ASSERT_FATAL(mt_lossy_map_start(&map, 4, 6) == 0);
    CU_ASSERT_EQUAL(race(put_what_is_missing), 0);
}

static void a_growing_cache_keeps_nearly_everything(void)
{
    map = (struct mt_lossy_map){0};
    CU_ASSERT_FATAL(mt_lossy_map_start(&map, 4, 20) == 0);
    CU_ASSERT_EQUAL(race(put_what_is_missing), 0);
    unsigned found = 0;
    for (uint64_t key = 1; key <= KEYS; key++)
        found += get(key) == value_of(key);
    CU_ASSERT(found > KEYS - KEYS / 100);
}

/* As when a library is unloaded and another takes its addresses, while other threads make the table grow. */
static unsigned erase_or_grow(unsigned index)
{
    enum { ERASED_KEYS = 8, ROUNDS = 2000 };
    unsigned faults = 0;
    for (uint64_t round = 1; round <= (index ? ROUNDS : ROUNDS / 50); round++) {
        if (index) {
            mt_lossy_map_put(&map, (uint64_t)index << 32 | round, round);
            continue;
        }
        for (uint64_t key = 1; key <= ERASED_KEYS; key++) {
            faults += get(key) != 0;
            mt_lossy_map_put(&map, key, round);
        }
        mt_lossy_map_erase(&map, UINT64_MAX, 1, ERASED_KEYS + 1, NULL, NULL);
    }
    return faults;
}

static void growth_never_brings_an_erased_key_back(void)
{
    for (int attempt = 0; attempt < 60; attempt++) {
        map = (struct mt_lossy_map){0};
        CU_ASSERT_FATAL(mt_lossy_map_start(&map, 4, 14) == 0);
        CU_ASSERT_EQUAL(race(erase_or_grow), 0);
    }
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(a_full_cache_never_answers_wrongly),
    UNIT_TEST(a_growing_cache_keeps_nearly_everything),
    UNIT_TEST(growth_never_brings_an_erased_key_back),
    CU_TEST_INFO_NULL,
};
