/* Writers on a made-up profile, for what is hard to arrange in a real run. */
#include "report/output/formats.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#define MIB 1048576.0
#define MINUTE_NS UINT64_C(60000000000)

static const struct mt_module stripped = {
    .identity = {"/opt/app", "3f9a0b1c2d3e", 0, 0}, .name = "app", .state = MT_MODULE_STRIPPED};
static const struct mt_frame cache = {.function = "cache", .label = "cache"};
static const struct mt_frame drip = {.function = "drip", .label = "drip"};
static const struct mt_frame unnamed = {.module = &stripped, .offset = 0x1234, .label = "app+0x1234"};
static const struct mt_node nodes[] = {{0}, {0, &unnamed}, {1, &cache}, {1, &drip}};
static const struct mt_mapping mapping = {.module = &stripped};

static struct mt_row rows[2];
static struct mt_process process;
static struct mt_heap heap;
static struct mt_profile profile;

static struct mt_amount exactly(double bytes)
{
    return (struct mt_amount){.bytes = bytes, .blocks = 1, .seen_bytes = bytes, .samples = 1};
}

/* A run of four minutes that ends with 40 MiB in `cache` and 4 MiB in `drip`. */
static void reset(void)
{
    static const char *const command[] = {"app", NULL};
    rows[0] = (struct mt_row){.node = {2, 2}, .amounts = {exactly(40 * MIB)}};
    rows[1] = (struct mt_row){.node = {3, 3}, .amounts = {exactly(4 * MIB)}};
    process = (struct mt_process){
        .pid = 7, .executable = "/opt/app", .command = command, .options = MT_OPTION_MMAP};
    heap = (struct mt_heap){
        .name = "malloc", .exact = true, .totals = {exactly(44 * MIB), exactly(44 * MIB), exactly(44 * MIB)}};
    profile = (struct mt_profile){.name = "trace",
                                  .complete = true,
                                  .nodes = {nodes, nodes},
                                  .node_count = {4, 4},
                                  .rows = rows,
                                  .row_count = 2,
                                  .processes = &process,
                                  .process_count = 1,
                                  .heaps = &heap,
                                  .heap_count = 1,
                                  .mappings = &mapping,
                                  .mapping_count = 1};
    profile.duration_ns = profile.at_ns = profile.until_ns = 4 * MINUTE_NS;
}

/* Any run of spaces in the output counts as one. */
static bool says(const char *format, enum mt_metric metric, const char *words)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    struct mt_error err;
    CU_ASSERT(mt_output_format_named(format)->write(
                  &(struct mt_report){.profile = &profile, .metric = metric}, out, &err) == 0);
    fclose(out);
    g_auto(GStrv) parts = g_regex_split_simple(" +", text, 0, 0);
    g_autofree char *squeezed = g_strjoinv(" ", parts);
    free(text);
    return strstr(squeezed, words);
}

static bool summary_says(const char *words)
{
    return says("text", MT_METRIC_RETAINED, words);
}

static void rss_is_split(void)
{
    reset();
    CU_ASSERT(!summary_says("RSS"));
    process.last_rss =
        (struct mt_rss){process.end_ns, 60 * MIB, 9 * MIB, 1 * MIB, 44 * MIB, 2 * MIB, 0, 0, 0};
    CU_ASSERT(
        summary_says("RSS 60.0 MiB at the end = malloc 44.0 + mmap 2.0 + files 9.0 + tracer 1.0 + other 4.0 "
                     "(mapped is not resident)"));
    process.last_rss.mmap_bytes = 100 * MIB;
    CU_ASSERT(summary_says("+ tracer 1.0 - not resident 94.0"));
}

static void rss_follows_the_peak(void)
{
    reset();
    process.peak_rss = (struct mt_rss){2000000000, 70 * MIB, .malloc_bytes = 50 * MIB, .share_of_peak = 0.9};
    CU_ASSERT(says("text", MT_METRIC_PEAK, "RSS 70.0 MiB at 2.0 s (near the peak) = malloc 50.0"));
    process.peak_rss.share_of_peak = 0.1;
    CU_ASSERT(says("text", MT_METRIC_PEAK, "RSS 70.0 MiB at 2.0 s (no sample at the peak) = malloc 50.0"));
}

static void steady_growth_is_suspect_and_a_full_cache_is_not(void)
{
    reset();
    struct mt_moment moments[4];
    struct mt_cohort cohorts[8];
    static const double cache_mib[] = {20, 15, 4.5, 0.5};
    for (uint16_t i = 0; i < 4; i++) {
        moments[i] = (struct mt_moment){(i + 1) * MINUTE_NS, ""};
        cohorts[i] = (struct mt_cohort){0, i, i, 4, exactly(cache_mib[i] * MIB)};
        cohorts[4 + i] = (struct mt_cohort){1, i, i, 4, exactly(MIB)};
    }
    profile.moments = moments;
    profile.moment_count = G_N_ELEMENTS(moments);
    profile.cohorts = cohorts;
    profile.cohort_count = G_N_ELEMENTS(cohorts);
    process.ending = MT_ENDING_UNKNOWN;
    CU_ASSERT(summary_says("SUSPECTS\n +1.0 MiB/min 4.0 MiB drip < app+0x1234\n\n"));
    CU_ASSERT(summary_says("killed or crashed"));
}

static bool is_suspect(double final_bytes, uint64_t duration_ns, enum mt_ending ending)
{
    reset();
    struct mt_moment moments[4];
    struct mt_cohort cohorts[4];
    for (uint16_t i = 0; i < 4; i++) {
        moments[i] = (struct mt_moment){(i + 1) * duration_ns / 4, ""};
        cohorts[i] = (struct mt_cohort){1, i, i, 4, exactly(final_bytes / 4)};
    }
    profile.moments = moments;
    profile.cohorts = cohorts;
    profile.moment_count = profile.cohort_count = 4;
    profile.duration_ns = profile.at_ns = profile.until_ns = process.end_ns = duration_ns;
    process.ending = ending;
    bool is_listed = summary_says("SUSPECTS");
    reset();
    return is_listed;
}

static void a_suspect_is_large_enough_to_matter(void)
{
    CU_ASSERT(!is_suspect(4000, MINUTE_NS / 6, MT_ENDING_RUNNING));
    CU_ASSERT(is_suspect(100000, MINUTE_NS / 6, MT_ENDING_RUNNING));
    CU_ASSERT(is_suspect(100000, 4 * MINUTE_NS, MT_ENDING_EXIT));
    CU_ASSERT(!is_suspect(0.8 * MIB, MINUTE_NS / 6, MT_ENDING_EXIT));
    CU_ASSERT(is_suspect(4 * MIB, MINUTE_NS / 6, MT_ENDING_EXIT));
}

static void leaks_have_a_kind_and_a_test(void)
{
    reset();
    rows[1].node[MT_STACKS_RAW] = rows[0].node[MT_STACKS_RAW];
    rows[0].amounts[MT_METRIC_LEAKED] = exactly(48);
    rows[0].leak_kind = MT_LEAK_DIRECT;
    rows[0].test = "suite.first";
    rows[1].amounts[MT_METRIC_LEAKED] = exactly(16);
    rows[1].leak_kind = MT_LEAK_INDIRECT;
    CU_ASSERT(says("json", MT_METRIC_LEAKED, "48, \"kind\": \"direct\", \"test\": \"suite.first\""));
    CU_ASSERT(says("json", MT_METRIC_LEAKED, "16, \"kind\": \"indirect\", \"test\": null"));
    CU_ASSERT(says("text", MT_METRIC_LEAKED, "16 B 25% 1 (indirect) cache"));
    CU_ASSERT(!says("json", MT_METRIC_RETAINED, "\"kind\""));
}

static void the_title_does_not_hide_a_killed_process(void)
{
    reset();
    struct mt_process processes[] = {process, process, process};
    processes[1].ending = MT_ENDING_EXEC;
    processes[2].ending = MT_ENDING_UNKNOWN;
    profile.processes = processes;
    profile.process_count = G_N_ELEMENTS(processes);
    CU_ASSERT(summary_says("exit status 0; 1 smaller process, 1 killed or crashed; trace complete"));
    reset();
}

static void stripped_modules_are_named(void)
{
    reset();
    CU_ASSERT(summary_says("1 frame has no name: app is stripped (build-id 3f9a0b1c…)"));
}

static void a_run_with_no_process_does_not_look_clean(void)
{
    reset();
    profile.process_count = profile.row_count = 0;
    static const char *const formats[] = {"text", "json", "svg", "firefox", "callgrind", "dot"};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        CU_ASSERT(says(formats[i], MT_METRIC_RETAINED, "No process was recorded"));
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(rss_is_split),
    UNIT_TEST(rss_follows_the_peak),
    UNIT_TEST(steady_growth_is_suspect_and_a_full_cache_is_not),
    UNIT_TEST(a_suspect_is_large_enough_to_matter),
    UNIT_TEST(leaks_have_a_kind_and_a_test),
    UNIT_TEST(the_title_does_not_hide_a_killed_process),
    UNIT_TEST(stripped_modules_are_named),
    UNIT_TEST(a_run_with_no_process_does_not_look_clean),
    CU_TEST_INFO_NULL,
};
