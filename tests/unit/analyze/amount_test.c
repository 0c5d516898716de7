/* Simulates the tracer's sampling, replays it, and compares estimates and intervals with the truth. */
#include "reading.h"
#include "trace_builder.h"
#include "unit.h"

#include "profile/amount.h"

#include <math.h>

enum { RUNS = 1500 };

/* The first half of the blocks is sampled at one interval and the rest at another. 0 records all. */
static const struct scenario {
    const char *name;
    enum mt_sampler_kind kind;
    int blocks, size_doublings; /* sizes are 64 bytes, doubled up to this many times less one */
    double intervals[2], thinned_to;
} scenarios[] = {
    {"1 sample", MT_SAMPLER_BYTES, 200, 1, {13000, 13000}, 0},
    {"2 samples", MT_SAMPLER_BYTES, 200, 1, {6500, 6500}, 0},
    {"3 samples", MT_SAMPLER_BYTES, 200, 1, {4333, 4333}, 0},
    {"mixed sizes", MT_SAMPLER_BYTES, 400, 12, {65536, 65536}, 0},
    {"mixed intervals", MT_SAMPLER_BYTES, 400, 6, {1024, 65536}, 0},
    {"exact, then sampled", MT_SAMPLER_BYTES, 200, 4, {0, 16384}, 0},
    {"thinned", MT_SAMPLER_BYTES, 400, 8, {0, 2048}, 32768},
    {"objects, 2 samples", MT_SAMPLER_OBJECT, 200, 1, {100, 100}, 0},
    {"objects, mixed sizes", MT_SAMPLER_OBJECT, 600, 8, {20, 20}, 0},
};

static double chance(enum mt_sampler_kind kind, double interval, double bytes)
{
    if (interval == 0)
        return 1;
    return kind == MT_SAMPLER_OBJECT ? 1 / interval : 1 - exp(-(bytes + 1) / interval);
}

/* Returns the bytes that the simulated program holds. */
static double simulate(struct builder *builder, const struct scenario *scenario, GRand *random)
{
    struct builder_process *process = builder_process(builder, 10, "/bin/app");
    struct builder_writer *writer = &process->writers[0];
    uint32_t node = builder_stack(process, MT_NODE_ROOT, "main");
    double truth = 0;
    for (int i = 0; i < scenario->blocks; i++) {
        double interval = scenario->intervals[2 * i / scenario->blocks];
        double bytes = 64 << i % scenario->size_doublings, sampled = chance(scenario->kind, interval, bytes);
        truth += bytes;
        writer->wanted.context.sampler_kind = interval ? scenario->kind : MT_SAMPLER_EXACT;
        writer->wanted.context.interval = (uint64_t)interval;
        GByteArray *events = builder_events(writer);
        if (g_rand_double(random) >= sampled)
            continue;
        builder_allocate(writer, (uint64_t)i + 1, node, (uint64_t)bytes);
        if (scenario->thinned_to == 0)
            continue;
        if (g_rand_double(random) < chance(MT_SAMPLER_BYTES, scenario->thinned_to, bytes) / sampled)
            BUILDER_RECORD(events, MT_RECORD_THIN_KEEP, NULL, (uint64_t)i + 1,
                           (uint64_t)scenario->thinned_to);
        else
            BUILDER_RECORD(events, MT_RECORD_THIN_OUT, NULL, (uint64_t)i + 1);
    }
    builder_end_process(process);
    return truth;
}

static void check_scenario(const struct scenario *scenario)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)(scenario - scenarios));
    double truth = 0, mean = 0, variance = 0, covered = 0, low, high;
    for (int run = 0; run < RUNS; run++) {
        struct builder *builder = builder_new();
        truth = simulate(builder, scenario, random);
        struct reading reading;
        reading_open(&reading, builder_finish(builder)->data, builder->file->len);
        const struct mt_profile *profile = reading_query(&reading, &(struct mt_query){0});
        struct mt_amount amount = profile_sum(profile, MT_METRIC_RETAINED, MT_STACKS_RAW, NULL);
        mt_amount_interval(&amount, &profile->heaps[0], &low, &high);
        CU_ASSERT(amount.seen_bytes <= low && low <= amount.bytes && amount.bytes <= high);
        covered += low <= truth && truth <= high;
        mean += amount.bytes / RUNS;
        variance += amount.variance / RUNS;
        reading_close(&reading);
        builder_free(builder);
    }
    printf("%-22s covered %.1f%%, mean / truth %.3f\n", scenario->name, 100 * covered / RUNS, mean / truth);
    CU_ASSERT(covered >= 0.93 * RUNS);
    CU_ASSERT_DOUBLE_EQUAL(mean, truth, 4 * sqrt(variance / RUNS));
}

static void estimates_are_unbiased_and_covered(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++)
        check_scenario(&scenarios[i]);
}

/* Ten samples of small blocks are a Poisson count, whose exact 95% limits are 4.795 and 18.39. */
static void intervals_are_no_wider_than_needed(void)
{
    struct mt_amount amount = {.bytes = 1e4, .variance = 1e7, .samples = 10};
    double low, high;
    mt_amount_interval(&amount, &(struct mt_heap){.unseen_bytes = 1e3}, &low, &high);
    CU_ASSERT_DOUBLE_EQUAL(low, 4795, 10);
    CU_ASSERT_DOUBLE_EQUAL(high, 18390, 10);
    mt_amount_interval(&amount, &(struct mt_heap){.exact = true}, &low, &high);
    CU_ASSERT(low == amount.bytes && high == amount.bytes);
}

static void any_interval_and_size_has_a_weight(void)
{
    static const uint64_t values[] = {0, 1, 63, 4096, 1 << 19, UINT64_C(1) << 56, INT64_MAX, UINT64_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        for (size_t k = 0; k < G_N_ELEMENTS(values); k++) {
            double interval = (double)values[i];
            double weight = mt_weight_of(&(struct mt_sampling){MT_SAMPLER_BYTES, interval}, values[k]);
            double expected = values[i] ? -1 / expm1(-((double)values[k] + 1) / interval) : 1;
            CU_ASSERT(weight >= 1);
            CU_ASSERT_DOUBLE_EQUAL(weight / expected, 1, 1e-14);
        }
    }
}

/* tests/web/interval.test.js holds the page's cleanAmounts() to the same cases. */
static void cleaning_removes_rounding_errors(void)
{
    static const struct mt_amount cases[][2] = {
        {{0.5, 1e-3, 0, 7, 0}, {0, 0, 0, 0, 0}},
        {{64.00001, 2.000000001, 64, 1e-3, 2}, {64, 2, 64, 0, 2}},
        {{63.99999, 1.999999999, 64, -1e-3, 2}, {64, 2, 64, 0, 2}},
        {{64.5, 2.01, 64, -1e-3, 2}, {64.5, 2.01, 64, 0, 2}},
        {{0, 512.5, 0, 0, 1}, {0, 512.5, 0, 0, 1}},
        {{4000, 62.5, 128, 9e6, 2}, {4000, 62.5, 128, 9e6, 2}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct mt_amount got = mt_amount_cleaned(&cases[i][0]), wanted = cases[i][1];
        CU_ASSERT(got.bytes == wanted.bytes && got.blocks == wanted.blocks && got.samples == wanted.samples);
        CU_ASSERT(got.seen_bytes == wanted.seen_bytes && got.variance == wanted.variance);
    }
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(estimates_are_unbiased_and_covered),
    UNIT_TEST(intervals_are_no_wider_than_needed),
    UNIT_TEST(any_interval_and_size_has_a_weight),
    UNIT_TEST(cleaning_removes_rounding_errors),
    CU_TEST_INFO_NULL,
};
