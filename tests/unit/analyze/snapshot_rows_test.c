#include "reading.h"
#include "snapshot_run.h"
#include "unit.h"

enum { SNAPSHOTS = 300 };

static const struct mt_query everything = {.snapshots = true, .heap = "all"};

static uint64_t open_random(struct reading *reading, GRand *random, size_t description_bytes)
{
    uint8_t description[1024];
    for (size_t i = 0; i < description_bytes; i++)
        description[i] = (uint8_t)g_rand_int(random);
    /* All 64 blocks take more than 256 bytes to describe. */
    description[0] = description_bytes <= 256 ? 63 : description[0];
    struct builder *builder = builder_new();
    uint64_t bytes =
        snapshot_run_add(builder, (struct mt_cursor){description, description + description_bytes, false});
    reading_open_built(reading, builder);
    return bytes;
}

static double bytes_under(const struct mt_profile *profile, const char *root)
{
    const struct mt_node *nodes = profile->nodes[MT_STACKS_SIMPLIFIED];
    double bytes = 0;
    for (const struct mt_row *row = profile->rows; row < profile->rows + profile->row_count; row++) {
        uint32_t at = row->node[MT_STACKS_SIMPLIFIED];
        while (nodes[at].parent)
            at = nodes[at].parent;
        bytes += g_str_equal(nodes[at].frame->label, root) ? mt_row_amount(row, MT_METRIC_HELD)->bytes : 0;
    }
    return bytes;
}

static void every_counted_block_is_held_once(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double leaked_bytes = 0;
    for (int i = 0; i < SNAPSHOTS; i++) {
        struct reading reading;
        uint64_t bytes = open_random(&reading, random, 256);
        const struct mt_profile *profile = reading_query(&reading, &everything);
        g_assert(profile);
        profile_check(profile);
        CU_ASSERT_EQUAL(profile_sum(profile, MT_METRIC_HELD, MT_STACKS_RAW, NULL).bytes, bytes);
        CU_ASSERT_EQUAL(profile->heaps[profile->heap].totals[MT_METRIC_HELD].bytes, bytes);
        CU_ASSERT_EQUAL(profile_sum(profile, MT_METRIC_LEAKED, MT_STACKS_RAW, NULL).bytes,
                        bytes_under(profile, MT_HOLDER_LEAKED));
        leaked_bytes += bytes_under(profile, MT_HOLDER_LEAKED);
        reading_close(&reading);
    }
    CU_ASSERT(leaked_bytes > 0);
}

static void a_malformed_snapshot_leaves_the_rest(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    unsigned refused = 0;
    for (int i = 0; i < SNAPSHOTS; i++) {
        struct reading reading;
        open_random(&reading, random, 512);
        const struct mt_profile *profile = reading_query(&reading, &everything);
        g_assert(profile);
        profile_check(profile);
        CU_ASSERT_EQUAL(profile_sum(profile, MT_METRIC_RETAINED, MT_STACKS_RAW, "main;s1").bytes, 8);
        if (!profile->snapshot_metrics) {
            CU_ASSERT_PTR_NOT_NULL(profile->snapshot_problem);
            CU_ASSERT_EQUAL(profile_sum(profile, MT_METRIC_HELD, MT_STACKS_RAW, NULL).blocks, 0);
            refused += profile->damaged && profile_warns(profile, "is damaged, and its blocks are left out");
        }
        reading_close(&reading);
    }
    CU_ASSERT(refused > 0);
}

static void what_a_snapshot_lacks_is_said(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    struct reading reading;
    open_random(&reading, random, 256);
    const struct mt_image *image = mt_runs_trace(reading.runs, 0)->images->pdata[0];
    struct mt_snapshot *snapshot = image->snapshots.ended->pdata[0];
    snapshot->facts.flags = MT_SNAPSHOT_HAS_BLOCKS | MT_SNAPSHOT_REGISTERS_UNREAD | MT_SNAPSHOT_MEMORY_UNREAD;
    const struct mt_profile *profile = reading_query(&reading, &everything);
    g_assert(profile);
    CU_ASSERT(profile_warns(profile, "could not be paused"));
    CU_ASSERT(profile_warns(profile, "keeps from its children"));
    CU_ASSERT_EQUAL(profile->snapshot_metrics, 1 << MT_METRIC_HELD | 1 << MT_METRIC_LEAKED);
    CU_ASSERT_PTR_NOT_NULL(strstr(profile->snapshot_problem, "which pages were resident"));

    snapshot->facts.failure = MT_SNAPSHOT_NO_COPY;
    profile = reading_query(&reading, &everything);
    g_assert(profile);
    CU_ASSERT(profile_warns(profile, "failed: the kernel would not make a copy"));
    CU_ASSERT(!profile->snapshot_metrics && !profile->snapshot.name);
    reading_close(&reading);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(every_counted_block_is_held_once),
    UNIT_TEST(a_malformed_snapshot_leaves_the_rest),
    UNIT_TEST(what_a_snapshot_lacks_is_said),
    CU_TEST_INFO_NULL,
};
