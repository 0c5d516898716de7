/* Seeded scripts against the plain truth, and cohorts against queries. */
#include "random_run.h"
#include "reading.h"
#include "unit.h"

static uint64_t true_peak_ns(const GArray *blocks)
{
    uint64_t peak_ns = 0;
    double peak_bytes = 0;
    for (guint i = 0; i < blocks->len; i++) {
        uint64_t time_ns = g_array_index(blocks, struct random_block, i).born_ns;
        double bytes = random_run_retained(blocks, time_ns, -1);
        if (bytes > peak_bytes) {
            peak_bytes = bytes;
            peak_ns = time_ns;
        }
    }
    return peak_ns;
}

static void check_stack(const struct mt_profile *profile, const GArray *blocks, int stack, uint64_t peak_ns)
{
    double truth[MT_METRIC_COUNT] = {
        [MT_METRIC_RETAINED] = random_run_retained(blocks, profile->at_ns, stack),
        [MT_METRIC_PEAK] = random_run_retained(blocks, peak_ns, stack),
    };
    for (guint i = 0; i < blocks->len; i++) {
        const struct random_block *block = &g_array_index(blocks, struct random_block, i);
        double bytes = block->stack == stack ? (double)block->bytes : 0;
        truth[MT_METRIC_ALLOCATED] += block->born_ns <= profile->at_ns ? bytes : 0;
        truth[MT_METRIC_TEMPORARY] += block->temporary && block->died_ns <= profile->at_ns ? bytes : 0;
    }
    g_autofree char *name = g_strdup_printf("main;s%d", stack);
    for (enum mt_metric metric = 0; metric < MT_METRIC_COUNT; metric++)
        CU_ASSERT(profile_sum(profile, metric, MT_STACKS_SIMPLIFIED, name).bytes == truth[metric]);
}

static void scripts_match_the_truth(void)
{
    for (uint32_t seed = 0; seed < 20; seed++) {
        struct builder *builder = builder_new();
        builder->piece_bytes = 16U << seed % 8;
        g_autoptr(GArray) blocks = random_run_add(builder, seed, 2000, false);
        struct reading reading;
        reading_open(&reading, builder_finish(builder)->data, builder->file->len);
        uint64_t peak_ns = true_peak_ns(blocks);
        const char *times[] = {NULL, "777us", "1500us", "peak"};
        for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
            const struct mt_profile *profile = reading_query(&reading, &(struct mt_query){.at = times[i]});
            CU_ASSERT_FATAL(profile && profile->complete && profile->heaps[0].peak_ns == peak_ns);
            for (int stack = 0; stack < RANDOM_RUN_STACKS; stack++)
                check_stack(profile, blocks, stack, peak_ns);
        }
        reading_close(&reading);
        builder_free(builder);
    }
}

/* `since` is -1 for the start. */
static void check_window(struct reading *reading, const struct mt_profile *sliced, int since, int until,
                         int at)
{
    struct mt_amount sum = {0};
    for (size_t i = 0; i < sliced->cohort_count; i++) {
        const struct mt_cohort *cohort = &sliced->cohorts[i];
        if (cohort->born > since && cohort->born <= until && cohort->from <= at && at < cohort->died)
            mt_amount_add(&sum, &cohort->amount);
    }
    struct mt_query query = {.since = since < 0 ? NULL : sliced->moments[since].when,
                             .until = sliced->moments[until].when,
                             .at = sliced->moments[at].when};
    const struct mt_profile *asked = reading_query(reading, &query);
    CU_ASSERT_FATAL(asked != NULL);
    struct mt_amount expected = profile_sum(asked, MT_METRIC_RETAINED, MT_STACKS_RAW, NULL);
    CU_ASSERT(sum.samples == expected.samples && sum.seen_bytes == expected.seen_bytes);
    CU_ASSERT_DOUBLE_EQUAL(sum.bytes, expected.bytes, 1e-3);
}

static void cohorts_equal_queries(void)
{
    for (uint32_t seed = 0; seed < 4; seed++) {
        struct builder *builder = builder_new();
        g_array_unref(random_run_add(builder, seed, 1000, true));
        g_array_unref(random_run_add(builder, seed + 100, 400, true));
        builder_mark(builder, 333000, "end");
        builder_mark(builder, 400000, "5ms");
        builder_mark(builder, 1000000, "last");
        struct reading reading;
        reading_open(&reading, builder_finish(builder)->data, builder->file->len);
        CU_ASSERT_FATAL(reading_query(&reading, &(struct mt_query){.moments = 6}) != NULL);
        struct mt_profile *sliced = g_steal_pointer(&reading.profile);
        CU_ASSERT(sliced->moment_count == 9);
        for (int at = 0; at < (int)sliced->moment_count; at++)
            for (int until = 0; until <= at; until++)
                for (int since = -1; since < until; since++)
                    check_window(&reading, sliced, since, until, at);
        mt_profile_free(sliced);
        reading_close(&reading);
        builder_free(builder);
    }
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(scripts_match_the_truth),
    UNIT_TEST(cohorts_equal_queries),
    CU_TEST_INFO_NULL,
};
