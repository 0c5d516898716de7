/* Sums and derived trees of random, recursive stacks, against figures counted stack by stack. */
#include "report/derive.h"
#include "unit.h"

enum { NAMES = 5, NODES = 200, ROUNDS = 30 };

static const struct mt_frame frames[NAMES] = {
    {.label = "a"}, {.label = "b"}, {.label = "c"}, {.label = "d"}, {.label = "e"}};

struct sample {
    struct mt_node nodes[NODES];
    struct mt_row rows[NODES];
    struct mt_profile profile;
    struct mt_report report;
};

static struct sample *new_sample(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct sample *sample = g_new0(struct sample, 1);
    for (int i = 1; i < NODES; i++) {
        sample->nodes[i] =
            (struct mt_node){g_rand_int_range(random, i / 2, i), &frames[g_rand_int(random) % NAMES]};
        sample->rows[i].node[MT_STACKS_RAW] = i;
        sample->rows[i].amounts[MT_METRIC_RETAINED].bytes = g_rand_int_range(random, 1, 1000);
    }
    sample->profile = (struct mt_profile){
        .nodes = {sample->nodes}, .node_count = {NODES}, .rows = sample->rows, .row_count = NODES};
    sample->report.profile = &sample->profile;
    return sample;
}

/* The bytes of the stacks that hold `frame`; if `caller` is given, only where it calls the outermost one. */
static double count_total(const struct sample *sample, const struct mt_frame *frame,
                          const struct mt_frame *caller)
{
    double bytes = 0;
    for (uint32_t row = 1; row < NODES; row++) {
        uint32_t outermost = 0;
        for (uint32_t at = row; at; at = sample->nodes[at].parent)
            outermost = sample->nodes[at].frame == frame ? at : outermost;
        if (outermost && (!caller || sample->nodes[sample->nodes[outermost].parent].frame == caller))
            bytes += sample->rows[row].amounts[MT_METRIC_RETAINED].bytes;
    }
    return bytes;
}

static bool adds_up(const struct mt_call_tree *tree)
{
    for (uint32_t i = 0; i < tree->count; i++) {
        double bytes = mt_call_tree_self(tree, i)->now.bytes;
        for (uint32_t child = tree->nodes[i].first_child; child; child = tree->nodes[child].next_sibling)
            bytes += tree->nodes[child].total.now.bytes;
        if (bytes != tree->nodes[i].total.now.bytes)
            return false;
    }
    return true;
}

static void totals_and_wings_count_a_stack_once(void)
{
    for (guint32 seed = 0; seed < ROUNDS; seed++) {
        g_autofree struct sample *sample = new_sample(seed);
        g_autoptr(mt_call_tree) tree = mt_call_tree_build(&sample->report, MT_BY_FUNCTION);
        g_autofree struct mt_sum *sums = mt_derive_sums_by_name(tree);
        for (const struct mt_frame *frame = frames; frame < frames + NAMES; frame++) {
            uint32_t name = mt_labels_id(tree->names, frame);
            double total = count_total(sample, frame, NULL);
            g_autoptr(mt_call_tree) callers = mt_derive_callers(tree, name, (struct mt_pruning){0});
            g_autoptr(mt_call_tree) callees = mt_derive_callees(tree, name);
            CU_ASSERT(sums[name].total.now.bytes == total);
            CU_ASSERT(callers->nodes[1].total.now.bytes == total && adds_up(callers));
            CU_ASSERT(callees->nodes[1].total.now.bytes == total && adds_up(callees));
            for (uint32_t i = callers->nodes[1].first_child; i; i = callers->nodes[i].next_sibling)
                CU_ASSERT(callers->nodes[i].total.now.bytes ==
                          count_total(sample, frame, callers->nodes[i].frame));
        }
    }
}

static double bytes_of(G_GNUC_UNUSED const struct mt_report *report, const struct mt_tally *tally)
{
    return tally->now.bytes;
}

static void pruning_drops_only_small_nodes(void)
{
    for (guint32 seed = 0; seed < ROUNDS; seed++) {
        g_autofree struct sample *sample = new_sample(seed);
        g_autoptr(mt_call_tree) tree = mt_call_tree_build(&sample->report, MT_BY_FUNCTION);
        g_autoptr(mt_call_tree) whole = mt_derive_inverted(tree, (struct mt_pruning){0});
        g_autoptr(mt_call_tree) pruned = mt_derive_inverted(tree, (struct mt_pruning){bytes_of, 2000});
        CU_ASSERT(adds_up(whole) && pruned->nodes[0].total.now.bytes == tree->nodes[0].total.now.bytes);
        uint32_t large = 0;
        for (uint32_t i = 0; i < whole->count; i++)
            large += whole->nodes[i].total.now.bytes >= 2000;
        CU_ASSERT(pruned->count == large && large < whole->count);
    }
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(totals_and_wings_count_a_stack_once),
    UNIT_TEST(pruning_drops_only_small_nodes),
    CU_TEST_INFO_NULL,
};
