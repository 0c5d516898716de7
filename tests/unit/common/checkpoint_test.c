/* Checkpoints that are whole, missing and hostile. */
#include "condensed_run.h"
#include "reading.h"
#include "unit.h"

static void read_run(struct reading *reading, const uint8_t *changes, size_t bytes)
{
    struct builder *builder = builder_new();
    condensed_run_add(builder, (struct mt_cursor){changes, bytes ? changes + bytes : changes, false});
    reading_open(reading, builder->file->data, builder->file->len);
    builder_free(builder);
}

static bool answers(struct reading *reading, struct mt_query query, enum mt_metric metric, double a, double b)
{
    const struct mt_profile *profile = reading_query(reading, &query);
    return profile->complete && profile_sum(profile, metric, MT_STACKS_RAW, "main;a").bytes == a &&
           profile_sum(profile, metric, MT_STACKS_RAW, "main;b").bytes == b;
}

static void figures_follow_the_format(void)
{
    struct reading reading;
    read_run(&reading, NULL, 0);
    CU_ASSERT(answers(&reading, (struct mt_query){0}, MT_METRIC_RETAINED, 100, 0));
    CU_ASSERT(answers(&reading, (struct mt_query){0}, MT_METRIC_PEAK, 1300, 0));
    CU_ASSERT(answers(&reading, (struct mt_query){0}, MT_METRIC_ALLOCATED, 1307, 50));
    CU_ASSERT(answers(&reading, (struct mt_query){.at = "peak"}, MT_METRIC_ALLOCATED, 1300, 0));
    CU_ASSERT(answers(&reading, (struct mt_query){.since = "peak", .at = "6us"}, MT_METRIC_RETAINED, 0, 50));
    CU_ASSERT(answers(&reading, (struct mt_query){.at = "m"}, MT_METRIC_RETAINED, 1100, 50));
    CU_ASSERT(!reading.profile->warnings[0] && reading.profile->processes[0].rss.resident_bytes == 8192);
    CU_ASSERT(!reading.profile->times_rounded);
    CU_ASSERT(answers(&reading, (struct mt_query){.at = "4us"}, MT_METRIC_RETAINED, 1100, 50));
    CU_ASSERT(reading.profile->times_rounded);
    CU_ASSERT(profile_warns(reading.profile, "--at is taken as 2.0 µs; the resolution left there is 3.0 µs"));
    reading_close(&reading);
}

static void cohorts_agree_with_questions(void)
{
    struct reading whole, part;
    read_run(&whole, NULL, 0);
    read_run(&part, NULL, 0);
    const struct mt_profile *profile = reading_query(&whole, &(struct mt_query){.moments = 14});
    for (size_t moment = 0; moment < profile->moment_count; moment++) {
        double bytes = 0;
        for (const struct mt_cohort *one = profile->cohorts; one < profile->cohorts + profile->cohort_count;
             one++)
            bytes += one->from <= moment && moment < one->died ? one->amount.bytes : 0;
        reading_query(&part, &(struct mt_query){.at = profile->moments[moment].when});
        CU_ASSERT(profile_sum(part.profile, MT_METRIC_RETAINED, MT_STACKS_RAW, NULL).bytes == bytes);
    }
    reading_close(&whole);
    reading_close(&part);
}

static void a_missing_block_is_damage(void)
{
    struct builder *builder = builder_new();
    condensed_run_add(builder, (struct mt_cursor){0});
    int spoilt = 0;
    for (guint at = MT_HEADER_BYTES; at + sizeof(struct mt_packet_header) < builder->file->len;
         at += MT_PACKET_ALIGNMENT) {
        const struct mt_packet_header *block = (const struct mt_packet_header *)(builder->file->data + at);
        bool is_checkpoint = block->magic == MT_PACKET_MAGIC && block->kind == MT_PACKET_CHECKPOINT;
        for (guint offset = 0; is_checkpoint && offset <= sizeof *block; offset += sizeof *block, spoilt++) {
            struct reading reading;
            builder->file->data[at + offset] ^= 1;
            reading_open(&reading, builder->file->data, builder->file->len);
            builder->file->data[at + offset] ^= 1;
            const struct mt_profile *profile = reading_query(&reading, &(struct mt_query){0});
            CU_ASSERT(profile->damaged && profile_warns(profile, "condensed history") &&
                      profile->row_count == 0);
            reading_close(&reading);
        }
    }
    CU_ASSERT(spoilt == 2);
    builder_free(builder);
}

static void a_hostile_one_gives_a_profile_that_holds_together(void)
{
    static const struct mt_query queries[] = {
        {.heap = "all", .at = "peak", .moments = 4},
        {.all_heaps = true, .histograms = true, .moments = 8},
        {.at = "m", .since = "peak", .thread_glob = "*"},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        uint8_t changes[6];
        for (size_t i = 0; i < sizeof changes; i++)
            changes[i] = (uint8_t)g_rand_int_range(random, 0, i % 2 && round % 4 ? 16 : 256);
        struct reading reading;
        read_run(&reading, changes, 2 + 2 * (size_t)round % sizeof changes);
        if (reading_query(&reading, &queries[round / 3 % G_N_ELEMENTS(queries)])) {
            profile_check(reading.profile);
            refused += reading.profile->damaged;
        }
        reading_close(&reading);
    }
    CU_ASSERT(refused > 300 && refused < 2700);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(figures_follow_the_format),
    UNIT_TEST(cohorts_agree_with_questions),
    UNIT_TEST(a_missing_block_is_damage),
    UNIT_TEST(a_hostile_one_gives_a_profile_that_holds_together),
    CU_TEST_INFO_NULL,
};
