/* Verdicts on made-up traces: the faults that no real program shows on demand. */
#include "check/result.h"
#include "reading.h"
#include "trace_builder.h"
#include "unit.h"

static struct builder *builder;
static struct builder_process *process;

static void begin(void)
{
    builder = builder_new();
    process = builder_process(builder, 10, "/home/app");
    process->options = MT_OPTION_LEAKS;
    process->state = MT_STATE_EXIT;
}

#define RECORD(kind, ...) \
    BUILDER_RECORD(builder_events(&process->writers[0]), MT_RECORD_##kind, NULL, __VA_ARGS__)

static void allocate(unsigned writer, uint64_t id, const char *stack, uint64_t bytes)
{
    builder_allocate(&process->writers[writer], id, builder_stack(process, MT_NODE_ROOT, stack), bytes);
}

/* `doubt` is part of the first doubt's reason, or NULL if there must be none. */
static void expect(const char *suppressions, double leaked_bytes, const char *doubt)
{
    builder_end_process(process);
    GByteArray *file = builder_finish(builder);
    struct reading reading;
    reading_open(&reading, file->data, file->len);
    builder_free(builder);

    static const struct mt_config rules = {.judge = true};
    g_autoptr(GPtrArray) list = mt_suppressions_new();
    struct mt_check_config config = {.suppressions = list,
                                     .max_retained_bytes = MT_NO_LIMIT,
                                     .max_peak_bytes = MT_NO_LIMIT,
                                     .rules = &rules};
    struct mt_check_result result;
    CU_ASSERT_FATAL(mt_suppressions_parse(list, suppressions, "f", &reading.error) == 0);
    CU_ASSERT_FATAL(mt_check_result_make(reading.runs, &config, &result, &reading.error) == 0);
    const struct mt_finding *test = result.tests->len ? result.tests->pdata[0] : NULL;
    const struct mt_doubt *first = result.doubts->len ? result.doubts->pdata[0] : NULL;
    CU_ASSERT_EQUAL(test ? test->bytes : 0, leaked_bytes);
    CU_ASSERT(doubt ? first && strstr(first->reason, doubt) : !first);
    mt_check_result_clear(&result);
    reading_close(&reading);
}

static void scan_one(enum mt_scan_occasion occasion, uint64_t id)
{
    RECORD(SCAN_BEGIN, occasion);
    RECORD(VERDICT, id, MT_VERDICT_DIRECT);
    RECORD(SCAN, occasion, 0, MT_SCAN_WHOLE, 0, 0, 1);
}

static void a_verdict_may_come_before_its_allocation(void)
{
    begin();
    scan_one(MT_SCAN_AT_EXIT, 5);
    process->writers[1].wanted.time_ns = 1000;
    allocate(1, 5, "main;f", 48);
    expect("", 48, NULL);
}

static void a_broken_off_scan_counts_for_nothing(void)
{
    begin();
    allocate(0, 5, "main;f", 48);
    allocate(0, 6, "main;g", 100);
    scan_one(MT_SCAN_ON_REQUEST, 5);
    RECORD(SCAN_BEGIN, MT_SCAN_AT_EXIT);
    RECORD(VERDICT, 6, MT_VERDICT_DIRECT);
    expect("", 48, "before its leak scan");
}

static void a_failed_or_short_scan_is_no_pass(void)
{
    begin();
    RECORD(SCAN_BEGIN, MT_SCAN_AT_EXIT);
    RECORD(SCAN, MT_SCAN_AT_EXIT, 0, MT_SCAN_NO_PROC, 0, 0, 0);
    expect("", 0, "/proc");
    begin();
    RECORD(SCAN_BEGIN, MT_SCAN_AT_EXIT);
    RECORD(SCAN, MT_SCAN_AT_EXIT, 0, MT_SCAN_WHOLE, 0, 0, 1);
    expect("", 0, "not all in the trace");
}

static void lost_events_are_no_pass(void)
{
    begin();
    RECORD(SCAN_BEGIN, MT_SCAN_AT_EXIT);
    RECORD(SCAN, MT_SCAN_AT_EXIT, 0, MT_SCAN_WHOLE, 0, 0, 0);
    process->lost_allocations = 3;
    expect("", 0, "lost 3 events");
}

/* Blocks 2 and 4 share a stack, but only 2 hangs from the suppressed block, in a cycle with 3. */
static void sparing_follows_blocks_not_stacks(void)
{
    begin();
    allocate(0, 1, "main;cache", 1);
    allocate(0, 2, "main;item", 10);
    allocate(0, 3, "main;link", 100);
    allocate(0, 4, "main;item", 1000);
    allocate(0, 5, "main;list", 10000);
    RECORD(SCAN_BEGIN, MT_SCAN_AT_EXIT);
    for (uint64_t id = 1; id <= 5; id++)
        RECORD(VERDICT, id, id == 1 || id == 5 ? MT_VERDICT_DIRECT : MT_VERDICT_INDIRECT);
    RECORD(HOLDS, 3, 2);
    RECORD(HOLDS, 2, 3);
    RECORD(HOLDS, 1, 2);
    RECORD(HOLDS, 5, 4);
    RECORD(SCAN, MT_SCAN_AT_EXIT, 0, MT_SCAN_WHOLE, 0, 0, 5);
    expect("leak:cache", 11000, NULL);
}

static void thread_local_storage_is_spared_unasked(void)
{
    begin();
    allocate(0, 5, "main;__tls_get_addr;allocate_dtv_entry", 48);
    scan_one(MT_SCAN_AT_EXIT, 5);
    expect("", 0, NULL);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(a_verdict_may_come_before_its_allocation),
    UNIT_TEST(a_broken_off_scan_counts_for_nothing),
    UNIT_TEST(a_failed_or_short_scan_is_no_pass),
    UNIT_TEST(lost_events_are_no_pass),
    UNIT_TEST(sparing_follows_blocks_not_stacks),
    UNIT_TEST(thread_local_storage_is_spared_unasked),
    CU_TEST_INFO_NULL,
};
