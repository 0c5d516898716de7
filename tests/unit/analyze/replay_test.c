/* Traces with known answers: metrics, times, filters, stacks, processes and warnings. */
#include "reading.h"
#include "trace_builder.h"
#include "unit.h"

#include <errno.h>
#include <math.h>
#include <signal.h>

#define MS UINT64_C(1000000)
#define ASK(...) reading_query(&reading, &(struct mt_query){__VA_ARGS__})
#define BYTES(metric, ...) bytes_of(ASK(__VA_ARGS__), MT_METRIC_##metric, MT_STACKS_RAW, NULL)
#define RAW(stack) bytes_of(reading.profile, MT_METRIC_RETAINED, MT_STACKS_RAW, stack)
#define SIMPLIFIED(stack) bytes_of(reading.profile, MT_METRIC_RETAINED, MT_STACKS_SIMPLIFIED, stack)
#define ASSERT_REFUSED(words, ...) \
    CU_ASSERT(!ASK(__VA_ARGS__) && reading.rc == -EINVAL && strstr(reading.error.message, words))

static struct builder *builder;
static struct builder_process *process;
static struct builder_writer *writer;
static struct reading reading;

static double bytes_of(const struct mt_profile *profile, enum mt_metric metric, enum mt_stack_style style,
                       const char *stack)
{
    return profile ? profile_sum(profile, metric, style, stack).bytes : NAN;
}

static void use(struct builder_process *next)
{
    process = next;
    writer = &process->writers[0];
}

static void begin(void)
{
    builder = builder_new();
    use(builder_process(builder, 10, "/bin/app"));
}

static void next_process(int pid, const char *executable)
{
    builder_end_process(process);
    use(builder_process(builder, pid, executable));
}

static void open_built(void)
{
    builder_end_process(process);
    reading_open_built(&reading, builder);
    CU_ASSERT_FATAL(ASK(0) != NULL);
}

static void allocate(uint64_t time_ms, uint64_t id, const char *stack, uint64_t bytes)
{
    writer->wanted.time_ns = time_ms * MS;
    builder_allocate(writer, id, builder_stack(process, MT_NODE_ROOT, stack), bytes);
}

static void release(uint64_t time_ms, uint64_t id, enum mt_tag tag)
{
    writer->wanted.time_ns = time_ms * MS;
    builder_release(writer, id, tag);
}

static void build_rise_and_fall(void)
{
    begin();
    allocate(10, 1, "main;a", 100);
    allocate(20, 2, "main;b", 1000);
    release(20, 2, MT_TAG_FREE_TEMPORARY);
    allocate(30, 3, "main;a", 400);
    release(40, 1, MT_TAG_FREE);
    allocate(50, 4, "main;c", 7);
    builder_mark(builder, 10 * MS, "First");
    builder_mark(builder, 30 * MS - 1, "twice");
    builder_mark(builder, 45 * MS, "twice");
    process->end_ns = 60 * MS;
    open_built();
}

static void metrics_are_exact(void)
{
    build_rise_and_fall();
    CU_ASSERT(reading.profile->complete && reading.profile->heaps[0].exact && !reading.profile->warnings[0]);
    CU_ASSERT(reading.profile->row_count == 3 && RAW("main;a") == 400 && RAW("main;c") == 7);
    CU_ASSERT(BYTES(PEAK, 0) == 1100 && BYTES(ALLOCATED, 0) == 1507 && BYTES(TEMPORARY, 0) == 1000);
    CU_ASSERT(bytes_of(reading.profile, MT_METRIC_PEAK, MT_STACKS_RAW, "main;a") == 100);
    CU_ASSERT(BYTES(PEAK, .focus_regex = "^a$") == 100);
    CU_ASSERT(BYTES(RETAINED, .ignore_regex = "^a$") == 7);
    CU_ASSERT(ASK(.metrics = 1 << MT_METRIC_RETAINED)->row_count == 2);
    CU_ASSERT(reading.profile->heaps[0].totals[MT_METRIC_ALLOCATED].bytes == 1507);
    ASSERT_REFUSED("--focus", .focus_regex = "(");
    reading_close(&reading);
}

static void times_and_marks_select(void)
{
    build_rise_and_fall();
    const char *same[] = {"30ms", " 0.03 S ", "30000000ns", "30000US", "0.0005min", "0 s 30 ms"};
    for (size_t i = 0; i < G_N_ELEMENTS(same); i++)
        CU_ASSERT(BYTES(RETAINED, .at = same[i]) == 500);
    CU_ASSERT(BYTES(RETAINED, .at = "29999999ns") == 100 && BYTES(RETAINED, .at = "First") == 100);
    CU_ASSERT(BYTES(RETAINED, .at = " PEAK") == 1100 && BYTES(RETAINED, .at = "End") == 407);
    CU_ASSERT(BYTES(RETAINED, .at = "9h") == 407 && BYTES(ALLOCATED, .at = "20ms") == 1100);
    CU_ASSERT(BYTES(ALLOCATED, .since = "First", .until = "twice#1") == 1000);
    CU_ASSERT(BYTES(RETAINED, .since = "twice") == 7 && profile_warns(reading.profile, "2 marks are named"));
    CU_ASSERT(BYTES(ALLOCATED, .since = "peak") == 407 && BYTES(ALLOCATED, .until = "peak") == 1100);
    ASSERT_REFUSED("marks: First, twice", .at = "first");
    ASSERT_REFUSED("--since 15:", .since = "15");
    ASSERT_REFUSED("later than --until", .since = "40ms", .until = "First");
    reading_close(&reading);
}

static void timeline_has_shape_within_one_tick(void)
{
    begin();
    for (uint64_t id = 1; id <= 1000; id++)
        allocate(1, id, "main", 10);
    for (uint64_t id = 1; id <= 1000; id++)
        release(1, id, MT_TAG_FREE_NEAR);
    process->end_ns = 3 * MS;
    open_built();
    const struct mt_point *points = reading.profile->timeline;
    size_t count = reading.profile->point_count;
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, points[i].heap_max_bytes);
    CU_ASSERT(most == 10000 && points[count - 1].time_ns == 3 * MS && points[count - 1].heap_bytes == 0);
    CU_ASSERT_DOUBLE_EQUAL(points[count / 2].heap_bytes, 5000, 500);
    CU_ASSERT_DOUBLE_EQUAL((double)reading.profile->heaps[0].peak_ns, 2e6, 1e4);
    reading_close(&reading);
}

static void events_may_precede_their_block(void)
{
    begin();
    release(1, 1, MT_TAG_FREE);
    BUILDER_RECORD(builder_events(writer), MT_RECORD_THIN_OUT, NULL, 2);
    BUILDER_RECORD(builder_events(writer), MT_RECORD_SHRINK, NULL, 3, 4096);
    BUILDER_RECORD(builder_events(writer), MT_RECORD_THIN_KEEP, NULL, 4, 1000);
    writer = &process->writers[1];
    allocate(2, 1, "freed", 1 << 20);
    allocate(2, 2, "thinned", 50);
    allocate(2, 3, "shrunk", 12288);
    allocate(2, 4, "kept", 99);
    BUILDER_RECORD(builder_events(writer), MT_RECORD_THIN_KEEP, NULL, 4, 10);
    BUILDER_RECORD(builder_events(writer), MT_RECORD_THIN_KEEP, NULL, 1, 5000);
    release(3, 2, MT_TAG_FREE);
    open_built();
    CU_ASSERT(RAW("freed") == 0 && RAW("thinned") == 0 && RAW("shrunk") == 8192);
    CU_ASSERT_DOUBLE_EQUAL(RAW("kept"), 99 / (1 - exp(-0.1)), 1e-6);
    CU_ASSERT(BYTES(PEAK, 0) == 1 << 20 && BYTES(ALLOCATED, 0) == (1 << 20) + 50 + 12288 + 99);
    CU_ASSERT(reading.profile->complete && !reading.profile->heaps[0].exact);
    reading_close(&reading);
}

static void timings_fill_cpu_and_histograms(void)
{
    begin();
    process->options = MT_OPTION_TIMING;
    writer->wanted.cpu_ns = 40;
    allocate(1, 1, "main", 1024);
    writer->wanted.cpu_ns = 0;
    allocate(1, 2, "main", 0);
    release(2, 1, MT_TAG_FREE);
    open_built();
    CU_ASSERT(BYTES(CPU, .histograms = true) == 40 && reading.profile->has_timing);
    double counts[MT_HISTOGRAM_COUNT][65] = {0};
    for (size_t i = 0; i < reading.profile->bucket_count; i++) {
        const struct mt_bucket *bucket = &reading.profile->buckets[i];
        counts[bucket->kind][bucket->bucket] += bucket->count;
    }
    CU_ASSERT(reading.profile->bucket_count == 5 && counts[MT_HISTOGRAM_LIFETIME][20] == 1);
    CU_ASSERT(counts[MT_HISTOGRAM_SIZE][0] == 1 && counts[MT_HISTOGRAM_SIZE][11] == 1);
    CU_ASSERT(counts[MT_HISTOGRAM_CPU][0] == 1 && counts[MT_HISTOGRAM_CPU][6] == 1);
    reading_close(&reading);
}

static void stacks_are_cut_and_simplified(void)
{
    begin();
    process->depth = 5;
    process->compiled = true;
    uint32_t hook = builder_address_site(process, "/lib/libmemtrace.so", MT_MODULE_TRACER, 1);
    uint32_t outer = builder_node(process, builder_stack(process, MT_NODE_NO_TABLES, "a;b;c"), hook);
    builder_allocate(writer, 1, builder_node(process, builder_stack(process, outer, "d;e"), hook), 1);
    builder_allocate(writer, 2, builder_stack(process, outer, "d;e;f"), 2);
    builder_allocate(writer, 3, builder_stack(process, MT_NODE_CUT, "g"), 4);
    builder_allocate(writer, 4, MT_NODE_ROOT, 8);
    allocate(1, 5, "_start;main;f(int);f(int);std::vector<int>::push_back(int)", 16);
    allocate(1, 6, "main;h;operator new(unsigned long)", 32);
    allocate(1, 7, "main;h;grab;inner", 64);
    allocate(1, 8, "_start;std::sort<int>()", 128);
    builder_allocate(writer, 9, builder_stack(process, MT_NODE_NO_TABLES, "entry;__libc_start_main;main"),
                     256);
    open_built();
    CU_ASSERT(RAW("[no unwind tables];a;b;c;d;e") == 1);
    CU_ASSERT(RAW("entry;__libc_start_main;main") == 256);
    CU_ASSERT(RAW("[cut];b;c;d;e;f") == 2 && RAW("[cut];g") == 4);
    CU_ASSERT(RAW("[unknown]") == 8 && RAW("main;h") == 32 && reading.profile->complete);
    CU_ASSERT(SIMPLIFIED("main;f") == 16 && SIMPLIFIED("std::sort") == 128 && SIMPLIFIED("[unknown]") == 8);
    CU_ASSERT(SIMPLIFIED(NULL) == 511 && SIMPLIFIED("") == 0);
    ASK(.alloc_fn_regexes = (const char *[]){"^nothing$", "^grab$", NULL});
    CU_ASSERT(RAW("main;h") == 96 && SIMPLIFIED("main;h") == 96);
    reading_close(&reading);
}

static void processes_share_stacks_and_heaps(void)
{
    begin();
    uint32_t inherited = builder_stack(process, MT_NODE_ROOT, "main;work");
    writer->wanted.context.heap = builder_name(process, "arena");
    builder_allocate(writer, 1, inherited, 5);
    process->end_ns = 100 * MS;
    for (int pid = 100; pid < 300; pid++) {
        struct builder_process *child = builder_fork(process, pid);
        builder_end_process(process);
        use(child);
        builder_stack(process, inherited, "unused");
        builder_allocate(writer, 1, inherited, 10);
        process->end_ns = 10 * MS;
    }
    next_process(11, "/opt/other");
    builder_name(process, "padding");
    allocate(1, 1, "main;work", 1);
    writer->wanted.context.heap = builder_name(process, "arena");
    allocate(1, 2, "main;work", 2);
    process->state = MT_STATE_RUNNING;
    open_built();
    CU_ASSERT(RAW("main;work") == 2001 && reading.profile->node_count[MT_STACKS_RAW] == 3);
    const struct mt_process *killed = &reading.profile->processes[201];
    CU_ASSERT(reading.profile->complete && killed->ending == MT_ENDING_UNKNOWN && killed->end_ns == MS);
    CU_ASSERT(killed->heaps[0].totals[MT_METRIC_PEAK].bytes == 1);
    CU_ASSERT(BYTES(RETAINED, .heap = "arena") == 7 && reading.profile->heap_count == 2);
    CU_ASSERT(BYTES(RETAINED, .at = "10ms") == 2001 && BYTES(RETAINED, .at = "11ms") == 1);
    CU_ASSERT(BYTES(RETAINED, .pid = 299) == 10 && BYTES(RETAINED, .exe_glob = "oth*") == 1);
    CU_ASSERT(BYTES(RETAINED, .exe_glob = "/bin/*", .heap = " Malloc") == 2000);
    ASSERT_REFUSED("10 (app), 100 (app)", .pid = 9);
    ASSERT_REFUSED("app, other", .exe_glob = "x*");
    ASSERT_REFUSED("malloc, arena", .heap = "pool");
    reading_close(&reading);
}

static void threads_go_by_their_last_name(void)
{
    begin();
    allocate(1, 1, "main", 1);
    writer = &process->writers[1];
    allocate(1, 2, "main", 2);
    BUILDER_RECORD(builder_events(writer), MT_RECORD_THREAD, "worker-1", 2, 1002);
    open_built();
    CU_ASSERT(BYTES(RETAINED, .thread_glob = "worker*") == 2 && BYTES(RETAINED, .thread_glob = "1001") == 1);
    CU_ASSERT(BYTES(RETAINED, .thread_glob = "thread") == 1 &&
              reading.profile->processes[0].thread_count == 2);
    ASSERT_REFUSED("worker-1 (1002)", .thread_glob = "nobody");
    reading_close(&reading);
}

static void warnings_explain_an_empty_report(void)
{
    begin();
    BUILDER_RECORD(process->description, MT_RECORD_OBSTACLE, "/bin/a\npp", MT_OBSTACLE_OWN_MALLOC);
    process->lost_allocations = 3;
    process->lost_frees = 1200;
    process->fault = mt_fault_pack(MT_FAULT_GROW, ENOSPC);
    process->options = MT_OPTION_PAUSED;
    process->state = MT_STATE_EXEC;
    process->end_ns = 20 * MS;
    BUILDER_RECORD(writer->pieces[MT_CHANNEL_DEFINITIONS], MT_RECORD_EXEC, "/bin/static", 1);
    next_process(11, "/bin/killed");
    process->state = MT_STATE_RUNNING;
    builder_allocate(writer, 1, builder_node(process, 0, builder_address_site(process, "/no/such.so", 0, 9)),
                     1);
    g_autoptr(GByteArray) note = g_byte_array_new();
    BUILDER_RECORD(note, MT_RECORD_LAUNCH, "/bin/killed", 11, SIGSEGV, 0);
    builder_note(builder, note->data, note->len);
    open_built();
    const char *expected[] = {"/bin/a\\x0app defines its own malloc",
                              "lost 3 allocations",
                              "No space left",
                              "1,200 frees, so its retained memory is overstated",
                              "paused for 20 ms",
                              "/bin/static was started",
                              "/no/such.so is missing"};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        CU_ASSERT(profile_warns(reading.profile, expected[i]));
    CU_ASSERT(!reading.profile->complete && !reading.profile->damaged &&
              reading.profile->lost_events == 1203);
    CU_ASSERT(reading.profile->processes[1].signal == SIGSEGV &&
              reading.profile->rows[0].entry == MT_ENTRY_CALLOC);
    reading_close(&reading);

    builder = builder_new();
    reading_open(&reading, builder_finish(builder)->data, MT_HEADER_BYTES);
    CU_ASSERT(ASK(0) && profile_warns(reading.profile, "no process was traced") &&
              !reading.profile->complete);
    reading_close(&reading);
    builder_free(builder);
}

static void traces_add_up(void)
{
    build_rise_and_fall();
    mt_runs_close(reading.runs);
    CU_ASSERT_FATAL(mt_runs_open((const char *[]){reading.path, reading.path}, 2, reading.symbols,
                                 &reading.runs, &reading.error) == 0);
    CU_ASSERT(BYTES(RETAINED, .at = "First") == 200 && BYTES(PEAK, 0) == 2200);
    CU_ASSERT(reading.profile->process_count == 2 && reading.profile->node_count[MT_STACKS_RAW] == 5);
    reading_close(&reading);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(metrics_are_exact),
    UNIT_TEST(times_and_marks_select),
    UNIT_TEST(timeline_has_shape_within_one_tick),
    UNIT_TEST(events_may_precede_their_block),
    UNIT_TEST(timings_fill_cpu_and_histograms),
    UNIT_TEST(stacks_are_cut_and_simplified),
    UNIT_TEST(processes_share_stacks_and_heaps),
    UNIT_TEST(threads_go_by_their_last_name),
    UNIT_TEST(warnings_explain_an_empty_report),
    UNIT_TEST(traces_add_up),
    CU_TEST_INFO_NULL,
};
