#include "base/map.h"
#include "reading.h"
#include "unit.h"

enum { STACKS = 6000, MOST_STACKS = 1024, SEEDS = 6, SPIKE_BYTES = 4000, IDLE_BYTES = 500 };

/* Of every role that simplifying tells apart. */
static const char *const functions[] = {
    "a", "b", "c", "d", "e", "main", "_start", "operator new", "g_malloc", "std::vector<int>::push_back",
};

struct recorder {
    struct builder_process *process;
    GRand *random;
    uint32_t sites[G_N_ELEMENTS(functions)];
    GArray *nodes;
    uint64_t next_id;
};

static uint32_t random_stack(struct recorder *recorder)
{
    GArray *nodes = recorder->nodes;
    uint32_t node = g_array_index(nodes, uint32_t, g_rand_int(recorder->random) % nodes->len);
    for (guint added = 1 + g_rand_int(recorder->random) % 3; added > 0; added--) {
        guint choices = g_rand_int(recorder->random) % 3 ? 5 : G_N_ELEMENTS(functions);
        node = builder_node(recorder->process, node, recorder->sites[g_rand_int(recorder->random) % choices]);
        g_array_append_val(nodes, node);
    }
    return node;
}

static uint64_t allocate(struct recorder *recorder, uint32_t node, uint64_t bytes)
{
    recorder->process->writers[0].wanted.time_ns += 1000;
    builder_allocate(&recorder->process->writers[0], ++recorder->next_id, node, bytes);
    return recorder->next_id;
}

/* Much churn hides a short spike, a block that is held while nothing happens, and one small survivor. */
static void open_random(struct reading *reading, guint32 seed)
{
    struct builder *builder = builder_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct recorder recorder = {builder_process(builder, 1, "/bin/app"), random, .nodes = nodes};
    struct builder_process *process = recorder.process;
    process->compiled = true;
    process->depth = seed % 2 ? 12 : 128;
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        recorder.sites[i] = builder_named_site(process, functions[i]);
    g_array_append_vals(nodes, (uint32_t[]){MT_NODE_ROOT, MT_NODE_ROOT, MT_NODE_CUT, MT_NODE_NO_TABLES}, 4);
    for (int i = 0; i < STACKS; i++) {
        uint64_t id = i == STACKS / 2
                          ? allocate(&recorder, builder_stack(process, 0, "main;load;spike"), SPIKE_BYTES)
                          : allocate(&recorder, random_stack(&recorder), 1000 + g_rand_int(random) % 2000);
        builder_release(&process->writers[0], id, MT_TAG_FREE);
    }
    uint64_t idle = allocate(&recorder, builder_stack(process, 0, "main;wait;hold"), IDLE_BYTES);
    process->writers[0].wanted.time_ns += 1000000000;
    builder_release(&process->writers[0], idle, MT_TAG_FREE);
    allocate(&recorder, builder_stack(process, 0, "main;start;keep"), 1);
    process->end_ns = process->writers[0].wanted.time_ns;
    builder_end_process(process);
    reading_open_built(reading, builder);
}

static void add_bytes(struct mt_map *sums, uint64_t key, const struct mt_row *row)
{
    for (enum mt_metric metric = 0; metric < MT_METRIC_HELD; metric++)
        if (row->amounts[metric].bytes > 0)
            *mt_map_claim(sums, key * MT_METRIC_COUNT + metric) += (uint64_t)row->amounts[metric].bytes;
}

/* Bytes by metric and a hash: of each path of names above any [other], and of each innermost frame. */
static struct mt_map sum_up(const struct mt_profile *profile, enum mt_stack_style style)
{
    const struct mt_node *nodes = profile->nodes[style];
    g_autofree uint64_t *paths = g_new(uint64_t, profile->node_count[style]);
    paths[0] = 1;
    for (size_t i = 1; i < profile->node_count[style]; i++) {
        uint64_t above = paths[nodes[i].parent];
        bool is_cut = !above || g_str_equal(nodes[i].frame->label, MT_OTHER_LABEL);
        paths[i] =
            is_cut ? 0 : ((above ^ above >> 29) + g_str_hash(nodes[i].frame->label)) * 0x9e3779b97f4a7c15;
    }
    struct mt_map sums = {0};
    for (const struct mt_row *row = profile->rows; row < profile->rows + profile->row_count; row++) {
        add_bytes(&sums, (uintptr_t)nodes[row->node[style]].frame, row);
        for (uint32_t at = row->node[style]; at; at = nodes[at].parent)
            if (paths[at])
                add_bytes(&sums, paths[at], row);
    }
    return sums;
}

static size_t count_wrong(const struct mt_map *pruned, const struct mt_map *whole)
{
    size_t wrong = 0;
    for (const struct mt_map_slot *slot = pruned->slots; slot < pruned->slots + pruned->capacity; slot++)
        wrong += slot->value && slot->value != mt_map_get(whole, slot->key);
    return wrong;
}

static void what_is_kept_has_its_whole_total(void)
{
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        struct reading reading;
        open_random(&reading, seed);
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++) {
            struct mt_map whole = sum_up(reading_query(&reading, &(struct mt_query){0}), style);
            double allocated_bytes = profile_sum(reading.profile, MT_METRIC_ALLOCATED, style, NULL).bytes;
            struct mt_map pruned =
                sum_up(reading_query(&reading, &(struct mt_query){.most_stacks = MOST_STACKS}), style);
            profile_check(reading.profile);
            CU_ASSERT_EQUAL(count_wrong(&pruned, &whole), 0);
            CU_ASSERT(pruned.count > 50 && pruned.count < whole.count / 2);
            CU_ASSERT_EQUAL(profile_sum(reading.profile, MT_METRIC_ALLOCATED, style, NULL).bytes,
                            allocated_bytes);
            mt_map_clear(&whole);
            mt_map_clear(&pruned);
        }
        reading_close(&reading);
    }
}

static void what_stands_out_at_some_time_stays_whole(void)
{
    struct reading reading;
    open_random(&reading, 0);
    const struct mt_profile *profile =
        reading_query(&reading, &(struct mt_query){.most_stacks = MOST_STACKS});
    for (int style = 0; style < MT_STACK_STYLE_COUNT; style++) {
        CU_ASSERT_EQUAL(profile_sum(profile, MT_METRIC_PEAK, style, "main;load;spike").bytes, SPIKE_BYTES);
        CU_ASSERT_EQUAL(profile_sum(profile, MT_METRIC_RETAINED, style, "main;start;keep").bytes, 1);
        CU_ASSERT_EQUAL(profile_sum(profile, MT_METRIC_ALLOCATED, style, "main;wait;hold").bytes, IDLE_BYTES);
    }
    reading_close(&reading);
}

static void a_recursion_over_many_lines_stays_small(void)
{
    enum { DEPTH = 14, LEAVES = 1 << DEPTH };
    struct builder *builder = builder_new();
    struct recorder recorder = {.process = builder_process(builder, 1, "/bin/app")};
    struct builder_process *process = recorder.process;
    static uint32_t nodes[2 * LEAVES] = {[1] = MT_NODE_ROOT};
    uint32_t sites[4];
    for (unsigned i = 0; i < 4; i++)
        sites[i] = builder_site_on_line(process, i < 2 ? "even" : "odd", 1 + i);
    for (uint32_t i = 2; i < 2 * LEAVES; i++)
        nodes[i] = builder_node(process, nodes[i / 2], sites[g_bit_storage(i) % 2 * 2 + i % 2]);
    for (uint32_t i = LEAVES; i < 2 * LEAVES; i++)
        allocate(&recorder, nodes[i], i);
    builder_end_process(process);
    struct reading reading;
    reading_open_built(&reading, builder);
    for (int style = 0; style < MT_STACK_STYLE_COUNT; style++) {
        struct mt_map whole = sum_up(reading_query(&reading, &(struct mt_query){0}), style);
        struct mt_map pruned =
            sum_up(reading_query(&reading, &(struct mt_query){.most_stacks = MOST_STACKS}), style);
        CU_ASSERT_EQUAL(count_wrong(&pruned, &whole), 0);
        CU_ASSERT_EQUAL(pruned.count, whole.count);
        CU_ASSERT(reading.profile->node_count[style] < 2 * (size_t)MOST_STACKS);
        CU_ASSERT(profile_warns(reading.profile, "lines of some callers"));
        mt_map_clear(&whole);
        mt_map_clear(&pruned);
    }
    reading_close(&reading);
}

/* A program may ask for a scan with no option that announces one. */
static void all_that_a_scan_could_find_stays_whole(void)
{
    struct builder *builder = builder_new();
    struct recorder recorder = {.process = builder_process(builder, 1, "/bin/app")};
    for (int i = 0; i < 2 * MOST_STACKS; i++) {
        g_autofree char *stack = g_strdup_printf("main;caller_%d;lose", i);
        allocate(&recorder, builder_stack(recorder.process, 0, stack), 1);
    }
    BUILDER_RECORD(builder_events(&recorder.process->writers[0]), MT_RECORD_SCAN_BEGIN, NULL, 0);
    builder_end_process(recorder.process);
    struct reading reading;
    reading_open_built(&reading, builder);
    const struct mt_profile *profile =
        reading_query(&reading, &(struct mt_query){.most_stacks = MOST_STACKS});
    CU_ASSERT_EQUAL(profile->row_count, 2 * MOST_STACKS);
    CU_ASSERT_EQUAL(profile_sum(profile, MT_METRIC_RETAINED, MT_STACKS_RAW, "main;[other];lose").bytes, 0);
    reading_close(&reading);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(what_is_kept_has_its_whole_total),
    UNIT_TEST(what_stands_out_at_some_time_stays_whole),
    UNIT_TEST(a_recursion_over_many_lines_stays_small),
    UNIT_TEST(all_that_a_scan_could_find_stays_whole),
    CU_TEST_INFO_NULL,
};
