/* Suspects on made-up curves, and on simulated sampling. */
#include "profile/amount.h"
#include "report/suspects.h"
#include "unit.h"

enum { MOMENTS = 32, MIB = 1 << 20, TRIALS = 300 };
#define MINUTE_NS UINT64_C(60000000000)

/* Returns the rate of the one place that holds these cohorts, or 0 if it is no suspect. Moments are a minute
 * apart. Frees `cohorts`. */
static double rate_of(GArray *cohorts)
{
    static const struct mt_frame frame = {.function = "hold", .label = "hold"};
    static const struct mt_node nodes[] = {{0}, {0, &frame}};
    struct mt_moment moments[MOMENTS];
    for (unsigned i = 0; i < MOMENTS; i++)
        moments[i] = (struct mt_moment){(i + 1) * MINUTE_NS, ""};
    struct mt_profile profile = {.nodes = {nodes, nodes},
                                 .rows = &(struct mt_row){.node = {1, 1}},
                                 .row_count = 1,
                                 .processes = &(struct mt_process){.ending = MT_ENDING_RUNNING},
                                 .process_count = 1,
                                 .moments = moments,
                                 .moment_count = MOMENTS,
                                 .cohorts = (struct mt_cohort *)cohorts->data,
                                 .cohort_count = cohorts->len};
    profile.duration_ns = profile.at_ns = profile.until_ns = MOMENTS * MINUTE_NS;
    struct mt_report report = {.profile = &profile};
    g_auto(mt_places) places = mt_places_new(&report);
    g_autoptr(GArray) suspects = mt_suspects_find(&places);
    g_array_unref(cohorts);
    return suspects->len ? g_array_index(suspects, struct mt_suspect, 0).bytes_per_minute : 0;
}

static void add(GArray *cohorts, int from, int died, struct mt_amount amount)
{
    struct mt_cohort cohort = {0, (uint16_t)from, (uint16_t)from, (uint16_t)MIN(died, MOMENTS), amount};
    g_array_append_val(cohorts, cohort);
}

static double rate_of_curve(double (*mib_at)(int minute))
{
    GArray *cohorts = g_array_new(FALSE, FALSE, sizeof(struct mt_cohort));
    for (int i = 0; i < MOMENTS; i++)
        add(cohorts, i, i + 1, mt_amount_of(round(mib_at(i + 1) * MIB), 1));
    return rate_of(cohorts) / MIB;
}

#define CURVE(name, mib)           \
    static double name(int minute) \
    {                              \
        return mib;                \
    }

CURVE(steady_leak, 100 + 2 * minute)
CURVE(late_leak, MAX(minute - 18, 0))
CURVE(leak_under_teeth, minute + 3 * (minute % 4))
CURVE(full_cache, MIN(minute, 20))
CURVE(slowing_cache, -100 * expm1(-minute / 6.0))
CURVE(one_step, minute > 26)
CURVE(teeth, minute % 11)

static void leaks_have_their_rate(void)
{
    CU_ASSERT_DOUBLE_EQUAL(rate_of_curve(steady_leak), 2, 1e-9);
    CU_ASSERT_DOUBLE_EQUAL(rate_of_curve(leak_under_teeth), 1, 1e-9);
    CU_ASSERT_DOUBLE_EQUAL(rate_of_curve(late_leak), 14.0 / 16, 1e-9);
}

static void caches_and_buffers_are_no_suspects(void)
{
    CU_ASSERT(rate_of_curve(full_cache) == 0);
    CU_ASSERT(rate_of_curve(slowing_cache) == 0);
    CU_ASSERT(rate_of_curve(one_step) == 0);
    CU_ASSERT(rate_of_curve(teeth) == 0);
}

/* In how many trials a place is a suspect when it allocates at a steady rate, about `samples` of its blocks
 * are sampled each minute, and each lives for `lifetime` minutes. */
static int times_suspected(double samples, int lifetime)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    int count = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        GArray *cohorts = g_array_new(FALSE, FALSE, sizeof(struct mt_cohort));
        for (double time = 0; (time -= log1p(-g_rand_double(chance)) / samples) < MOMENTS;)
            add(cohorts, (int)time, (int)(time + lifetime), mt_amount_of(64, 8192));
        count += rate_of(cohorts) > 0;
    }
    return count;
}

static void sampling_seldom_invents_or_hides_one(void)
{
    for (int lifetime = 1; lifetime <= 8; lifetime *= 2)
        CU_ASSERT(times_suspected(0.3, lifetime) + times_suspected(3, lifetime) +
                      times_suspected(30, lifetime) <=
                  TRIALS / 100);
    CU_ASSERT(times_suspected(3, MOMENTS) >= TRIALS * 97 / 100);
}

const CU_TestInfo unit_tests[] = {UNIT_TEST(leaks_have_their_rate),
                                  UNIT_TEST(caches_and_buffers_are_no_suspects),
                                  UNIT_TEST(sampling_seldom_invents_or_hides_one), CU_TEST_INFO_NULL};
