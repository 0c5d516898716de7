/* Estimates stay within the process's memory, alike in every figure, unless that memory need not be resident.
 */
#include "reading.h"
#include "trace_builder.h"
#include "unit.h"

#define MS UINT64_C(1000000)
#define MIB (UINT64_C(1) << 20)
#define ASK(...) reading_query(&reading, &(struct mt_query){__VA_ARGS__})
#define BYTES(metric, ...) profile_sum(ASK(__VA_ARGS__), MT_METRIC_##metric, MT_STACKS_RAW, NULL).bytes
#define ASSERT_MIB(bytes, mib) CU_ASSERT_DOUBLE_EQUAL((bytes) / (double)MIB, mib, 0.01)

static struct builder *builder;
static struct builder_process *process;
static struct builder_writer *writer;
static struct reading reading;

static void begin(void)
{
    builder = builder_new();
    process = builder_process(builder, 10, "/bin/app");
    process->mode = MT_MODE_AUTO;
    process->end_ns = 100 * MS;
    writer = &process->writers[0];
}

static void open_built(void)
{
    builder_end_process(process);
    reading_open_built(&reading, builder);
    CU_ASSERT_FATAL(ASK(0) != NULL);
}

static void rss(uint64_t time_ms, uint64_t anonymous_mib, uint64_t swapped_mib, uint64_t data_mib)
{
    writer->wanted.time_ns = time_ms * MS;
    BUILDER_RECORD(builder_events(writer), MT_RECORD_RSS, NULL, (anonymous_mib + 3) * MIB, 3 * MIB, 0,
                   swapped_mib * MIB, data_mib * MIB, data_mib * MIB);
}

static void sample(uint64_t time_ms, uint64_t id, const char *stack, uint64_t bytes, uint64_t interval)
{
    writer->wanted.time_ns = time_ms * MS;
    writer->wanted.context.sampler_kind = interval ? MT_SAMPLER_BYTES : MT_SAMPLER_EXACT;
    writer->wanted.context.interval = interval;
    builder_allocate(writer, id, builder_stack(process, MT_NODE_ROOT, stack), bytes);
}

static void assert_cohorts_equal_queries(void)
{
    CU_ASSERT_FATAL(ASK(.moments = 20) != NULL);
    struct mt_profile *sliced = g_steal_pointer(&reading.profile);
    for (size_t at = 0; at < sliced->moment_count; at++) {
        double bytes = 0;
        for (const struct mt_cohort *each = sliced->cohorts; each < sliced->cohorts + sliced->cohort_count;
             each++)
            bytes += each->from <= at && at < each->died ? each->amount.bytes : 0;
        CU_ASSERT_DOUBLE_EQUAL(bytes, BYTES(RETAINED, .at = sliced->moments[at].when), 1e-3);
    }
    mt_profile_free(sliced);
}

static void assert_peak_mib(double mib)
{
    ASSERT_MIB(BYTES(RETAINED, .at = "peak"), mib);
    ASSERT_MIB(BYTES(PEAK, 0), mib);
    double most = 0;
    for (size_t i = 0; i < reading.profile->point_count; i++)
        most = MAX(most, reading.profile->timeline[i].heap_max_bytes);
    ASSERT_MIB(most, mib);
}

static void every_figure_is_cut_alike(void)
{
    begin();
    rss(1, 4, 0, 100);
    sample(10, 1, "main;a", 1023, 32 * MIB);
    sample(20, 2, "main;b", 1023, 32 * MIB);
    rss(30, 2, 0, 100);
    writer->wanted.time_ns = 50 * MS;
    builder_release(writer, 1, MT_TAG_FREE);
    open_built();
    assert_peak_mib(4);
    ASSERT_MIB(BYTES(RETAINED, .at = "25ms", .focus_regex = "^b$"), 2);
    ASSERT_MIB(BYTES(RETAINED, 0), 2);
    ASSERT_MIB(reading.profile->processes[0].rss.malloc_bytes, 2);
    ASSERT_MIB(BYTES(ALLOCATED, 0), 63.94);
    assert_cohorts_equal_queries();
    reading_close(&reading);
}

static void a_cut_ends_when_there_is_room(void)
{
    begin();
    rss(1, 4, 0, 100);
    sample(10, 1, "main;a", 1023, 32 * MIB);
    rss(30, 4, 40, 100);
    open_built();
    ASSERT_MIB(BYTES(RETAINED, .at = "20ms"), 4);
    ASSERT_MIB(BYTES(RETAINED, 0), 31.97);
    assert_peak_mib(31.97);
    assert_cohorts_equal_queries();
    reading_close(&reading);
}

static void large_blocks_need_only_be_mapped(void)
{
    begin();
    rss(1, 1, 0, 10);
    sample(10, 1, "main;a", MIB, 32 * MIB);
    rss(30, 1, 0, 100);
    open_built();
    ASSERT_MIB(BYTES(RETAINED, .at = "20ms"), 11);
    ASSERT_MIB(BYTES(RETAINED, 0), 32.5);
    reading_close(&reading);
}

static void many_samples_prove_that_small_blocks_are_untouched(void)
{
    begin();
    rss(1, 1, 0, 1000);
    for (uint64_t id = 1; id <= 100; id++)
        sample(10, id, "main;a", 1023, MIB);
    open_built();
    ASSERT_MIB(BYTES(RETAINED, 0), 99.95);
    reading_close(&reading);
}

static void a_real_peak_outranks_a_lucky_sample(void)
{
    begin();
    rss(1, 1, 0, 100);
    sample(10, 1, "main;lucky", 1023, 32 * MIB);
    builder_release(writer, 1, MT_TAG_FREE);
    sample(20, 2, "main;real", 20 * MIB, 0);
    open_built();
    assert_peak_mib(20);
    reading_close(&reading);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(every_figure_is_cut_alike),
    UNIT_TEST(a_cut_ends_when_there_is_room),
    UNIT_TEST(large_blocks_need_only_be_mapped),
    UNIT_TEST(many_samples_prove_that_small_blocks_are_untouched),
    UNIT_TEST(a_real_peak_outranks_a_lucky_sample),
    CU_TEST_INFO_NULL,
};
