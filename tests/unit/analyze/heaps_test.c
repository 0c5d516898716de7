/* The interpreters' heaps, and the unions of heaps, in reports and in leak checks. */
#include "check/result.h"
#include "reading.h"
#include "trace_builder.h"
#include "unit.h"

#define MS UINT64_C(1000000)
#define MIB (UINT64_C(1) << 20)
#define ASK(...) reading_query(&reading, &(struct mt_query){__VA_ARGS__})
#define BYTES(metric, stack, ...) \
    profile_sum(ASK(__VA_ARGS__), MT_METRIC_##metric, MT_STACKS_RAW, stack).bytes
#define ASSERT_MIB(bytes, mib) CU_ASSERT_DOUBLE_EQUAL((bytes) / (double)MIB, mib, 0.01)
#define RECORD(kind, ...) BUILDER_RECORD(builder_events(writer), MT_RECORD_##kind, NULL, __VA_ARGS__)
#define KEPT(kind, ...) BUILDER_RECORD(process->checkpoint, MT_RECORD_CHECKPOINT_##kind, NULL, __VA_ARGS__)

static struct builder *builder;
static struct builder_process *process;
static struct builder_writer *writer;
static struct reading reading;

static void begin(void)
{
    builder = builder_new();
    process = builder_process(builder, 10, "/home/app");
    process->state = MT_STATE_EXIT;
    process->end_ns = 100 * MS;
    writer = &process->writers[0];
}

static void open_built(void)
{
    builder_end_process(process);
    reading_open_built(&reading, builder);
    CU_ASSERT_FATAL(ASK(.heap = MT_QUERY_ALL) != NULL);
}

static void allocate(uint64_t heap, uint64_t id, const char *stack, uint64_t bytes)
{
    writer->wanted.time_ns += MS;
    writer->wanted.context.heap = heap;
    builder_allocate(writer, id, builder_stack(process, MT_NODE_ROOT, stack), bytes);
}

static void release(uint64_t id)
{
    writer->wanted.time_ns += MS;
    builder_release(writer, id, MT_TAG_FREE);
}

static void sample_by_bytes(uint64_t interval)
{
    process->mode = MT_MODE_AUTO;
    writer->wanted.context.sampler_kind = MT_SAMPLER_BYTES;
    writer->wanted.context.interval = interval;
}

static const struct mt_heap *asked_heap(void)
{
    return &reading.profile->heaps[reading.profile->heap];
}

/* Each heap has its own peak at a time when the others are empty. */
static void add_staggered_peaks(void)
{
    allocate(MT_HEAP_MALLOC, 1, "alone", 300);
    release(1);
    allocate(MT_HEAP_PYTHON, 2, "alone", 310);
    release(2);
    allocate(MT_HEAP_MMAP, 3, "alone", 320);
    release(3);
    allocate(MT_HEAP_MALLOC, 4, "a", 100);
    allocate(MT_HEAP_PYTHON, 5, "b", 110);
    allocate(MT_HEAP_RUBY, 6, "c", 120);
    allocate(MT_HEAP_MMAP, 7, "d", 130);
    allocate(MT_HEAP_CUSTOM, 8, "within", 5000);
    allocate(builder_name(process, "arena"), 9, "within", 6000);
    release(6);
    release(7);
}

static void all_has_the_peak_of_the_sum(void)
{
    begin();
    add_staggered_peaks();
    open_built();
    CU_ASSERT_EQUAL(BYTES(PEAK, NULL, .heap = "all"), 460);
    CU_ASSERT_EQUAL(BYTES(PEAK, "c", .heap = "all", .metrics = 1 << MT_METRIC_PEAK), 120);
    CU_ASSERT_EQUAL(BYTES(PEAK, NULL, .heap = "all", .focus_regex = "^b$"), 110);
    CU_ASSERT_EQUAL(BYTES(RETAINED, NULL, .heap = "all", .at = "peak"), 460);
    CU_ASSERT_EQUAL(BYTES(RETAINED, NULL, .heap = "all"), 210);
    CU_ASSERT_EQUAL(BYTES(ALLOCATED, NULL, .heap = "all"), 1390);
    CU_ASSERT(asked_heap()->exact && asked_heap()->totals[MT_METRIC_PEAK].bytes == 460);
    CU_ASSERT_EQUAL(asked_heap()->mapped[MT_METRIC_PEAK].bytes, 130);
    double most = 0;
    for (size_t i = 0; i < reading.profile->point_count; i++)
        most = MAX(most, reading.profile->timeline[i].heap_max_bytes);
    CU_ASSERT_EQUAL(most, 460);
    reading_close(&reading);
}

static void a_profile_of_every_heap_has_both_peaks(void)
{
    begin();
    add_staggered_peaks();
    open_built();
    CU_ASSERT_EQUAL(
        BYTES(PEAK, "alone", .heap = "python", .all_heaps = true, .offers_all = true, .moments = 9), 310);
    profile_check(reading.profile);
    struct mt_profile view = *reading.profile;
    view.heap = (uint32_t)view.heap_count - 1;
    CU_ASSERT_STRING_EQUAL(view.heaps[view.heap].name, "all");
    CU_ASSERT_EQUAL(profile_sum(&view, MT_METRIC_PEAK, MT_STACKS_RAW, NULL).bytes, 460);
    double held_at_end = 0;
    for (const struct mt_cohort *each = view.cohorts; each < view.cohorts + view.cohort_count; each++)
        held_at_end += view.rows[each->row].heap == view.heap && each->died == view.moment_count
                           ? each->amount.bytes
                           : 0;
    CU_ASSERT_EQUAL(held_at_end, 210);
    reading_close(&reading);
}

static void python_is_sampled_even_with_no_sample(void)
{
    begin();
    builder_python_site(process, "handle");
    sample_by_bytes(MIB);
    allocate(MT_HEAP_MALLOC, 1, "a", 100);
    open_built();
    CU_ASSERT(!asked_heap()->exact && reading.profile->has_objects);
    CU_ASSERT_FATAL(ASK(.heap = "python") != NULL);
    CU_ASSERT(!asked_heap()->exact && asked_heap()->unseen_bytes == MIB &&
              asked_heap()->late_unseen_bytes == MIB);
    CU_ASSERT(!ASK(.heap = "ruby") && strstr(reading.error.message, "ruby_objects=1"));
    reading_close(&reading);
}

static void pools_keep_names_that_no_heap_needs(void)
{
    begin();
    allocate(MT_HEAP_PYTHON, 1, "a", 1);
    allocate(builder_name(process, "python"), 2, "a", 20);
    allocate(builder_name(process, "ruby"), 3, "a", 300);
    allocate(builder_name(process, "all"), 4, "a", 4000);
    open_built();
    CU_ASSERT_STRING_EQUAL(asked_heap()->name, "heap:all");
    static const struct {
        const char *typed, *name;
        double bytes;
    } cases[] = {{"python", "python", 1}, {"pool:python", "pool:python", 20},
                 {"ruby", "ruby", 300},   {"pool:ruby", "ruby", 300},
                 {"all", "all", 4000},    {"heap:all", "heap:all", 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        CU_ASSERT_EQUAL(BYTES(RETAINED, NULL, .heap = cases[i].typed), cases[i].bytes);
        CU_ASSERT_STRING_EQUAL(asked_heap()->name, cases[i].name);
    }
    reading_close(&reading);
}

static void a_scope_named_all_is_no_pool(void)
{
    begin();
    writer->wanted.context.scope = builder_name(process, "all");
    allocate(MT_HEAP_MALLOC, 1, "a", 7);
    open_built();
    CU_ASSERT_EQUAL(BYTES(RETAINED, NULL, .heap = "all"), 7);
    CU_ASSERT(!ASK(.heap = "python") && strstr(reading.error.message, "interpreters"));
    reading_close(&reading);
}

static void sampled_heaps_share_one_ceiling(void)
{
    begin();
    RECORD(RSS, 7 * MIB, 3 * MIB, 0, 0, 100 * MIB, 100 * MIB);
    allocate(MT_HEAP_MMAP, 1, "untouched", 50 * MIB);
    sample_by_bytes(32 * MIB);
    allocate(MT_HEAP_PYTHON, 2, "a", 500);
    allocate(MT_HEAP_MALLOC, 3, "b", 500);
    writer->wanted.time_ns = 50 * MS;
    release(2);
    open_built();
    ASSERT_MIB(BYTES(RETAINED, NULL, .heap = "python", .at = "20ms"), 2);
    ASSERT_MIB(BYTES(RETAINED, NULL, .heap = "all", .at = "20ms"), 54);
    ASSERT_MIB(BYTES(PEAK, NULL, .heap = "all"), 54);
    /* The free in one heap makes room in the other. */
    ASSERT_MIB(BYTES(RETAINED, NULL, .heap = "malloc"), 4);
    ASSERT_MIB(BYTES(PEAK, NULL, .heap = "malloc"), 4);
    ASSERT_MIB(reading.profile->timeline[reading.profile->point_count - 1].heap_bytes, 4);
    reading_close(&reading);
}

/* As release 1.0 wrote it: malloc held 1,000 bytes at the first moment, and mmap 600 at the second. */
static void begin_with_old_checkpoint(void)
{
    begin();
    uint32_t node = builder_stack(process, MT_NODE_ROOT, "old");
    KEPT(HEAD, 3000, 2, 0, 0);
    KEPT(MOMENT, 1000, 0, 1, 0, 0, 0, 0, 0, 0, 0);
    KEPT(MOMENT, 2000, 0, 2, 0, 0, 0, 0, 0, 0, 0);
    KEPT(MOMENT, 2500, 500, 2, 0, 0, 0, 0, 0, 0, 0);
    KEPT(HEAP, MT_HEAP_MALLOC, 1, 0, mt_real_from(1000), 0, 0, 0, 0);
    KEPT(HEAP, MT_HEAP_MMAP, 2, 0, mt_real_from(600), 0, 0, 0, 0);
    BUILDER_RECORD(process->checkpoint, MT_RECORD_CHECKPOINT_THREAD, "main", 1, 10, 1);
    KEPT(CONTEXT, 1, MT_HEAP_MALLOC, 0, MT_SAMPLER_EXACT, 0);
    KEPT(CONTEXT, 1, MT_HEAP_MMAP, 0, MT_SAMPLER_EXACT, 0);
    KEPT(ACCOUNTS, 1, mt_zigzag(node), 2, 0);
    KEPT(SUMS, MT_SUM_HELD, mt_zigzag(1), 0, 0, 1, 1, 1000, MT_SUM_HELD, mt_zigzag(1), mt_zigzag(1), 0, 1, 1,
         600);
}

static void an_old_checkpoint_leaves_the_peak_of_all_in_doubt(void)
{
    begin_with_old_checkpoint();
    allocate(MT_HEAP_MALLOC, 3, "new", 10);
    open_built();
    CU_ASSERT_EQUAL(BYTES(PEAK, "old", .heap = "all"), 1000);
    CU_ASSERT(profile_warns(reading.profile, "the peak of all may be off by up to 600 B"));
    CU_ASSERT_EQUAL(BYTES(RETAINED, NULL, .heap = "all", .metrics = 1 << MT_METRIC_RETAINED), 10);
    CU_ASSERT(!reading.profile->warnings[0]);
    reading_close(&reading);

    begin_with_old_checkpoint();
    allocate(MT_HEAP_MALLOC, 3, "new", 1600);
    open_built();
    CU_ASSERT_EQUAL(BYTES(PEAK, "new", .heap = "all"), 1600);
    CU_ASSERT(!reading.profile->warnings[0]);
    reading_close(&reading);
}

static void a_check_counts_objects_but_not_mappings(void)
{
    begin();
    process->options = MT_OPTION_LEAKS;
    add_staggered_peaks();
    RECORD(SCAN_BEGIN, MT_SCAN_AT_EXIT);
    RECORD(VERDICT, 4, MT_VERDICT_DIRECT);
    RECORD(VERDICT, 5, MT_VERDICT_DIRECT);
    RECORD(SCAN, MT_SCAN_AT_EXIT, 0, 0, 0, 0, 2);
    open_built();
    CU_ASSERT_EQUAL(BYTES(LEAKED, NULL, .heap = "all"), 210);
    CU_ASSERT_EQUAL(asked_heap()->totals[MT_METRIC_LEAKED].bytes, 210);
    static const struct mt_config rules = {.judge = true};
    for (unsigned is_strict = 0; is_strict < 2; is_strict++) {
        g_autoptr(GPtrArray) list = mt_suppressions_new();
        CU_ASSERT_FATAL(mt_suppressions_parse(list, is_strict ? "" : "leak:^b$", "f", &reading.error) == 0);
        struct mt_check_config config = {.suppressions = list,
                                         .max_retained_bytes = 210 - is_strict,
                                         .max_peak_bytes = 330 - is_strict,
                                         .rules = &rules};
        struct mt_check_result result;
        CU_ASSERT_FATAL(mt_check_result_make(reading.runs, &config, &result, &reading.error) == 0);
        CU_ASSERT_EQUAL(((const struct mt_finding *)result.tests->pdata[0])->bytes, is_strict ? 210 : 100);
        CU_ASSERT_EQUAL(result.suppressed_bytes, is_strict ? 0 : 110);
        CU_ASSERT_EQUAL(result.over_limit->len, 2 * is_strict);
        mt_check_result_clear(&result);
    }
    reading_close(&reading);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(all_has_the_peak_of_the_sum),
    UNIT_TEST(a_profile_of_every_heap_has_both_peaks),
    UNIT_TEST(python_is_sampled_even_with_no_sample),
    UNIT_TEST(pools_keep_names_that_no_heap_needs),
    UNIT_TEST(a_scope_named_all_is_no_pool),
    UNIT_TEST(sampled_heaps_share_one_ceiling),
    UNIT_TEST(an_old_checkpoint_leaves_the_peak_of_all_in_doubt),
    UNIT_TEST(a_check_counts_objects_but_not_mappings),
    CU_TEST_INFO_NULL,
};
