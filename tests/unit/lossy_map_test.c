#include "racing.h"
#include "unit.h"

#include "tracer/cache.h"

enum { KEYS = 1 << 15, TURNS = 400000 };

static struct mt_cache cache;

static uint64_t value_of(uint64_t key)
{
    return key * 7 + 1;
}

static uint64_t get(uint64_t key)
{
    return mt_cache_get(mt_cache_current(&cache), key);
}

static unsigned put_what_is_missing(unsigned index)
{
    unsigned faults = 0;
    uint64_t state = index;
    for (int turn = 0; turn < TURNS; turn++) {
        uint64_t key = 1 + race_random(&state) % KEYS, value = get(key);
        if (!value)
            mt_cache_put(&cache, key, value_of(key));
        faults += value && value != value_of(key);
    }
    return faults;
}

static void a_full_cache_never_answers_wrongly(void)
{
    CU_ASSERT_FATAL(mt_cache_start(&cache, 4, 6) == 0);
    CU_ASSERT_EQUAL(race(put_what_is_missing), 0);
}

static void a_growing_cache_keeps_nearly_everything(void)
{
    cache = (struct mt_cache){0};
    CU_ASSERT_FATAL(mt_cache_start(&cache, 4, 20) == 0);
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
            mt_cache_put(&cache, (uint64_t)index << 32 | round, round);
            continue;
        }
        for (uint64_t key = 1; key <= ERASED_KEYS; key++) {
            faults += get(key) != 0;
            mt_cache_put(&cache, key, round);
        }
        mt_cache_erase(&cache, UINT64_MAX, 1, ERASED_KEYS + 1);
    }
    return faults;
}

static void growth_never_brings_an_erased_key_back(void)
{
    for (int attempt = 0; attempt < 60; attempt++) {
        cache = (struct mt_cache){0};
        CU_ASSERT_FATAL(mt_cache_start(&cache, 4, 14) == 0);
        CU_ASSERT_EQUAL(race(erase_or_grow), 0);
    }
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(a_full_cache_never_answers_wrongly),
    UNIT_TEST(a_growing_cache_keeps_nearly_everything),
    UNIT_TEST(growth_never_brings_an_erased_key_back),
    CU_TEST_INFO_NULL,
};
