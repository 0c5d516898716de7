#include "unit.h"

#include "tracer/sample/cost_model.h"

#define SHARE 0.005
#define SECOND_NS 1e9

/* At 1 µs a sample, the share pays for 5,000 a second. */
static struct mt_cost_model window_of(double seconds, double calls_a_second, uint64_t size)
{
    struct mt_cost_model window = {.run_ns = seconds * SECOND_NS, .sample_ns = 1000};
    window.calls[mt_cost_model_class_of(size)] = calls_a_second * seconds;
    return window;
}

static unsigned level_after(struct mt_cost_model *recent, double seconds, double calls_a_second,
                            uint64_t size)
{
    const int windows = 100;
    struct mt_cost_model window = window_of(seconds / windows, calls_a_second, size);
    for (int i = 0; i < windows; i++)
        mt_cost_model_add(recent, &window);
    return mt_cost_model_level_for(recent, SHARE);
}

static void few_calls_stay_exact_however_large(void)
{
    CU_ASSERT_EQUAL(level_after(&(struct mt_cost_model){0}, 1, 4900, 1 << 20), 0);
    CU_ASSERT_EQUAL(level_after(&(struct mt_cost_model){0}, 1, 4900, 0), 0);
}

static void the_level_is_the_finest_that_fits(void)
{
    CU_ASSERT_EQUAL(level_after(&(struct mt_cost_model){0}, 1, 5100, 64), 7);
    CU_ASSERT_EQUAL(level_after(&(struct mt_cost_model){0}, 1, 4900 * 1024, 64), 16);
    CU_ASSERT_EQUAL(level_after(&(struct mt_cost_model){0}, 1, 5100 * 1024, 64), 17);
    CU_ASSERT_EQUAL(level_after(&(struct mt_cost_model){0}, 1, 1e9, UINT64_MAX), MT_COST_MODEL_LEVELS - 1);
}

static void a_short_burst_is_absorbed_and_a_long_one_forgotten(void)
{
    struct mt_cost_model recent = {0};
    CU_ASSERT_EQUAL(level_after(&recent, 60, 10, 64), 0);
    CU_ASSERT_EQUAL(level_after(&recent, 0.001, 4e6, 64), 0);
    CU_ASSERT_EQUAL(level_after(&recent, 10, 4e6, 64), 16);
    CU_ASSERT_EQUAL(level_after(&recent, 10, 10, 64), 0);
}

static void a_sample_stands_for_the_calls_that_it_was_drawn_from(void)
{
    CU_ASSERT_EQUAL(mt_cost_model_calls_per_sample(mt_cost_model_class_of(64), 16), 1024);
    CU_ASSERT_EQUAL(mt_cost_model_calls_per_sample(mt_cost_model_class_of(1 << 20), 16), 1);
    CU_ASSERT_EQUAL(mt_cost_model_calls_per_sample(mt_cost_model_class_of(64), 0), 1);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(few_calls_stay_exact_however_large),
    UNIT_TEST(the_level_is_the_finest_that_fits),
    UNIT_TEST(a_short_burst_is_absorbed_and_a_long_one_forgotten),
    UNIT_TEST(a_sample_stands_for_the_calls_that_it_was_drawn_from),
    CU_TEST_INFO_NULL,
};
