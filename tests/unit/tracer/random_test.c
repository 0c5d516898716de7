#include "unit.h"

#include "common/weight.h"
#include "tracer/sample/random.h"

#include <math.h>

static void the_logarithm_matches_libm(void)
{
    uint64_t state = 1;
    double worst = 0;
    for (int i = 0; i < 100000; i++) {
        double x = pow(mt_random_uniform(&state), 1 + i % 5);
        worst = fmax(worst, fabs(mt_random_log(x) / log(x) - 1));
    }
    CU_ASSERT(worst < 1e-12);
    CU_ASSERT_EQUAL(mt_random_log(1), 0);
}

static void the_chance_of_a_sample_matches_libm(void)
{
    double worst = 0;
    for (uint64_t interval = 1; interval <= UINT64_C(1) << 40; interval *= 7)
        for (uint64_t size = 0; size < UINT64_C(1) << 46; size = 2 * size + 1)
            worst = fmax(
                worst,
                fabs(mt_sample_chance(size, interval) / -expm1(-((double)size + 1) / (double)interval) - 1));
    CU_ASSERT(worst < 1e-12);
    CU_ASSERT_EQUAL(mt_sample_chance(5, 0), 1);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(the_logarithm_matches_libm),
    UNIT_TEST(the_chance_of_a_sample_matches_libm),
    CU_TEST_INFO_NULL,
};
