/* fixture.c: writes made-up profiles that no small program yields, as a page or as JSON.
 * Usage: fixture leaks|hostile|wide|wide-held|wide-diff FORMAT, or for a page within limits: fixture PROFILE
 * MAX_NODES MAX_BYTES. `fixture figures` prints numbers, each as a size, a count, a time and a share of
 * 4,000. */
#include "base/text.h"
#include "report/html/html.h"
#include "report/output/formats.h"
#include "report/wording.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 20000, MOST_ROWS = 4000, MOMENTS = 3 };

struct fixture {
    struct mt_profile profile;
    struct mt_node nodes[MOST_NODES];
    struct mt_frame frames[MOST_NODES];
    struct mt_row rows[MOST_ROWS];
    struct mt_cohort cohorts[MOST_ROWS];
    struct mt_bucket buckets[MOST_ROWS];
};

static const char hostile[] = "</script><img src=x onerror=alert(1)>\"'&amp;@SCRIPT@\n\xff";
static const struct mt_module module = {.identity = {"/bin/demo", ""}, .name = "demo"};
static const struct mt_module hostile_module = {.identity = {hostile, ""}, .name = hostile};

static void begin(struct fixture *fixture, const char *text)
{
    static const struct mt_moment moments[MOMENTS] = {{1000000, "1ms"}, {2000000, "2ms"}, {3000000, "end"}};
    static const struct mt_point timeline[] = {{1000000, 10, 10, 0}, {3000000, 20, 30, 0}};
    static const struct mt_heap heap = {.name = "malloc", .exact = true, .peak_ns = 2000000};
    static const char *words[3];
    static struct mt_process process;
    static struct mt_mark mark;
    words[0] = words[1] = text;
    process = (struct mt_process){.pid = 41, .executable = text, .allocator = text, .command = words};
    process.meta = text == hostile ? words : NULL;
    mark = (struct mt_mark){text, 1000000};
    fixture->profile = (struct mt_profile){
        .name = text,
        .duration_ns = 3000000,
        .complete = true,
        .has_verdicts = true,
        .warnings = text == hostile ? words : NULL,
        .nodes = {fixture->nodes, fixture->nodes},
        .node_count = {1, 1},
        .rows = fixture->rows,
        .processes = &process,
        .process_count = 1,
        .heaps = &heap,
        .heap_count = 1,
        .marks = &mark,
        .mark_count = 1,
        .timeline = timeline,
        .point_count = G_N_ELEMENTS(timeline),
        .moments = moments,
        .moment_count = MOMENTS,
        .cohorts = fixture->cohorts,
        .buckets = fixture->buckets,
    };
}

static uint32_t call(struct fixture *fixture, uint32_t parent, const char *name)
{
    uint32_t node = (uint32_t)fixture->profile.node_count[MT_STACKS_RAW]++;
    fixture->profile.node_count[MT_STACKS_SIMPLIFIED]++;
    fixture->frames[node] = (struct mt_frame){.function = name, .label = name, .line = node};
    fixture->frames[node].file = name == hostile ? hostile : "demo.c";
    fixture->frames[node].module = name == hostile ? &hostile_module : &module;
    fixture->nodes[node] = (struct mt_node){parent, &fixture->frames[node]};
    return node;
}

/* One block that is never freed. */
static void allocate(struct fixture *fixture, uint32_t node, unsigned bytes, enum mt_leak_kind kind,
                     const char *test)
{
    struct mt_profile *profile = &fixture->profile;
    struct mt_amount amount = {.bytes = bytes, .blocks = 1, .seen_bytes = bytes, .samples = 1};
    uint32_t row = (uint32_t)profile->row_count;
    fixture->rows[row] =
        (struct mt_row){{node, node}, .leak_kind = kind, .test = test, .amounts = {amount, amount, amount}};
    if (kind != MT_LEAK_NONE)
        fixture->rows[row].amounts[MT_METRIC_LEAKED] = amount;
    fixture->cohorts[row] = (struct mt_cohort){row, row % MOMENTS, row % MOMENTS, MOMENTS, amount};
    fixture->buckets[row] = (struct mt_bucket){row, MT_HISTOGRAM_SIZE, (uint8_t)g_bit_storage(bytes), 1};
    profile->row_count = profile->cohort_count = profile->bucket_count = row + 1;
}

static void add_leaks(struct fixture *fixture)
{
    uint32_t top = call(fixture, 0, "main"), parse = call(fixture, top, "test_parse");
    allocate(fixture, call(fixture, parse, "copy_name"), 700, MT_LEAK_INDIRECT, "Parser.Empty");
    allocate(fixture, call(fixture, parse, "new_token"), 48, MT_LEAK_DIRECT, "Parser.Empty");
    allocate(fixture, call(fixture, top, "grow_cache"), 4096, MT_LEAK_DIRECT, "Cache.Evicts");
    allocate(fixture, call(fixture, top, "read_options"), 16, MT_LEAK_DIRECT, NULL);
    allocate(fixture, call(fixture, top, "keep_table"), 9000, MT_LEAK_NONE, NULL);
}

/* A random tree in which siblings often share a name. With `growth`, the first block is that much larger. */
static void add_wide(struct fixture *fixture, unsigned growth)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    allocate(fixture, call(fixture, 0, "grower"), 100000 + growth, MT_LEAK_NONE, NULL);
    uint32_t top = call(fixture, 0, "main");
    for (uint32_t last = top; fixture->profile.row_count < MOST_ROWS;) {
        last = (uint32_t)g_rand_int_range(random, (int)top, (int)last + 1);
        for (int depth = 0; depth < 4; depth++)
            last = call(fixture, last, names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))]);
        allocate(fixture, last, (unsigned)g_rand_int_range(random, 1, 1000), MT_LEAK_NONE, NULL);
    }
}

/* Turns the rows into those of a snapshot. One root holds the first, and another all the rest. */
static void hold_all(struct fixture *fixture)
{
    struct mt_profile *profile = &fixture->profile;
    uint32_t first = call(fixture, 0, hostile), rest = call(fixture, 0, "cache");
    for (size_t i = 0; i < profile->row_count; i++) {
        struct mt_row *row = &fixture->rows[i];
        struct mt_amount amount = row->amounts[MT_METRIC_RETAINED];
        uint32_t root = i ? rest : first, stack = row->node[MT_STACKS_RAW];
        *row = (struct mt_row){.node = {root, root}, .origin = {stack, stack}};
        mt_row_add(row, MT_METRIC_HELD, &amount);
    }
    struct mt_process *process = (struct mt_process *)profile->processes;
    profile->snapshot.name = process->snapshot.name = hostile;
    profile->snapshot_metrics = process->snapshot_metrics = 1U << MT_METRIC_HELD;
    profile->cohort_count = profile->bucket_count = 0;
}

/* Quarters, times each unit, hit every exact half at which two ways of rounding could differ. */
static void print_figures(void)
{
    static const double units[] = {1, 1e3, 1024, 1e6, 1 << 20, 1e9};
    for (size_t unit = 0; unit < G_N_ELEMENTS(units); unit++) {
        for (int quarters = 0; quarters <= (unit ? 4200 : 16000); quarters++) {
            double value = quarters * units[unit] / 4;
            g_autofree char *size = mt_text_bytes(value), *count = mt_text_count(value);
            g_autofree char *time = mt_text_duration(value), *share = mt_wording_share(value, 4000);
            printf("%.17g\t%s\t%s\t%s\t%s\n", value, size, count, time, share);
        }
    }
}

int main(int argc, char **argv)
{
    static struct fixture now, base;
    if (argc == 2 && strcmp(argv[1], "figures") == 0) {
        print_figures();
        return 0;
    }
    if (argc < 3)
        return 2;
    struct mt_report report = {.profile = &now.profile, .stacks = MT_STACKS_SIMPLIFIED};
    begin(&now, strcmp(argv[1], "hostile") == 0 ? hostile : "demo");
    if (strcmp(argv[1], "leaks") == 0) {
        report.metric = MT_METRIC_LEAKED;
        add_leaks(&now);
    } else if (strcmp(argv[1], "hostile") == 0) {
        allocate(&now, call(&now, call(&now, 0, "main"), hostile), 48, MT_LEAK_DIRECT, hostile);
    } else if (strcmp(argv[1], "wide") == 0) {
        add_wide(&now, 0);
    } else if (strcmp(argv[1], "wide-held") == 0) {
        report.metric = MT_METRIC_HELD;
        add_wide(&now, 0);
        hold_all(&now);
    } else {
        add_wide(&now, 9000000);
        begin(&base, "demo");
        add_wide(&base, 0);
        report.base = &base.profile;
    }
    struct mt_error err;
    if (argc == 3)
        return mt_output_format_named(argv[2])->write(&report, stdout, &err) < 0;
    return mt_html_write_within(&report, strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10), stdout,
                                &err) < 0;
}
