/* summary_holders.c: the summary's table of the largest holders, and who holds its suspects. */
#include "report/text/holder_lines.h"
#include "report/text/summary.h"
#include "report/wording.h"

#include <math.h>

enum { HOLDERS_SHOWN = 5, STEPS_SHOWN = 4, SUSPECT_HOLDERS_SHOWN = 2 };

/* Under --focus or --ignore, paths and stacks select different blocks. */
static bool has_holders(const struct mt_report *report)
{
    const struct mt_query *query = report->query;
    return report->metric == MT_METRIC_HELD || (report->profile->snapshot_metrics >> MT_METRIC_HELD & 1 &&
                                                !(query && (query->focus_regex || query->ignore_regex)));
}

/* Goes down from a root for as long as one child has half of the root's figure. The tree is sorted. */
static uint32_t end_of_main_path(const struct mt_call_tree *tree, uint32_t root)
{
    double least = fabs(mt_tally_value(tree->report, &tree->nodes[root].total)) / 2;
    uint32_t node = root;
    for (int steps = 0; steps < STEPS_SHOWN; steps++) {
        uint32_t child = tree->nodes[node].first_child;
        if (!child || fabs(mt_tally_value(tree->report, &tree->nodes[child].total)) < least)
            break;
        node = child;
    }
    return node;
}

static int by_total(const void *first, const void *second, void *context)
{
    const struct mt_call_tree *tree = context;
    return mt_tally_compare(tree->report, &tree->nodes[*(const uint32_t *)first].total,
                            &tree->nodes[*(const uint32_t *)second].total);
}

/* What roots share is many things, so each of those is a holder. */
static GArray *list_holders(const struct mt_call_tree *tree)
{
    GArray *holders = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t root = tree->nodes[0].first_child; root; root = tree->nodes[root].next_sibling) {
        if (!g_str_equal(mt_call_tree_text(tree, root), MT_HOLDER_SHARED))
            g_array_append_val(holders, root);
        else
            for (uint32_t child = tree->nodes[root].first_child; child;
                 child = tree->nodes[child].next_sibling)
                g_array_append_val(holders, child);
    }
    g_array_sort_with_data(holders, by_total, (void *)tree);
    return holders;
}

static void print_holders(struct mt_terminal *terminal, const struct mt_call_tree *tree)
{
    unsigned limit = terminal->report->limit ? terminal->report->limit : HOLDERS_SHOWN, count = 0;
    struct mt_tally rest = {0};
    g_autoptr(GArray) holders = list_holders(tree);
    mt_holder_lines_titles(terminal, "ROOT > WHERE MOST OF IT IS");
    for (guint i = 0; i < holders->len; i++) {
        uint32_t root = g_array_index(holders, uint32_t, i);
        const struct mt_tally *tally = &tree->nodes[root].total;
        if (!mt_tally_shows(tally))
            continue;
        if (++count > limit) {
            mt_tally_add(&rest, tally);
            continue;
        }
        mt_terminal_figures(terminal, tally, &tree->nodes[0].total);
        mt_terminal_add(terminal, "  ");
        mt_holder_lines_add_path(terminal, tree, end_of_main_path(tree, root));
        mt_terminal_end(terminal);
    }
    if (count <= limit)
        return;
    mt_terminal_figures(terminal, &rest, &tree->nodes[0].total);
    mt_terminal_add(terminal, "  ");
    mt_terminal_add(terminal, MT_DIM "%s other holder%s", mt_terminal_count(terminal, count - limit),
                    count - limit == 1 ? "" : "s");
    mt_terminal_end(terminal);
}

void mt_summary_holders(FILE *out, const struct mt_report *report)
{
    if (!has_holders(report))
        return;
    struct mt_report held = *report;
    held.metric = MT_METRIC_HELD;
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(&held, MT_BY_FUNCTION);
    if (tree->count == 1)
        return;
    mt_call_tree_sort(tree, MT_ORDER_TOTAL);
    g_auto(mt_terminal) terminal = mt_terminal_open(&held, out);
    mt_terminal_end(&terminal);
    if (report->metric != MT_METRIC_HELD) {
        mt_terminal_add(&terminal, "%s:", mt_terminal_keep(&terminal, mt_wording_subject(&held)));
        mt_terminal_wrap(&terminal);
    }
    print_holders(&terminal, tree);
}

static void add_fates(struct mt_terminal *terminal, const struct mt_call_tree *tree)
{
    const struct mt_call_node *nodes = tree->nodes;
    double lost_bytes = 0;
    for (uint32_t root = nodes[0].first_child; root; root = nodes[root].next_sibling)
        lost_bytes +=
            g_str_equal(mt_call_tree_text(tree, root), MT_HOLDER_LEAKED) ? nodes[root].total.now.bytes : 0;
    double held_bytes = nodes[0].total.now.bytes - lost_bytes;
    if (lost_bytes > 0)
        mt_terminal_add(terminal, MT_RED "%s lost" MT_PLAIN "%s", mt_terminal_bytes(terminal, lost_bytes),
                        held_bytes > 0 ? ", " : "");
    unsigned count = 0;
    for (uint32_t root = nodes[0].first_child; root && count < SUSPECT_HOLDERS_SHOWN;
         root = nodes[root].next_sibling) {
        if (g_str_equal(mt_call_tree_text(tree, root), MT_HOLDER_LEAKED))
            continue;
        mt_terminal_add(terminal, count++ ? ", %s by " : "%s held by ",
                        mt_terminal_bytes(terminal, nodes[root].total.now.bytes));
        uint32_t child = nodes[root].first_child;
        bool is_one_shared = g_str_equal(mt_call_tree_text(tree, root), MT_HOLDER_SHARED) && child &&
                             !nodes[child].next_sibling;
        mt_holder_lines_add_path(terminal, tree, is_one_shared ? child : root);
        held_bytes -= nodes[root].total.now.bytes;
    }
    if (held_bytes > 0)
        mt_terminal_add(terminal, ", %s by others", mt_terminal_bytes(terminal, held_bytes));
}

void mt_summary_suspect_holders(struct mt_terminal *terminal, struct mt_places *places,
                                const struct mt_place *place, int indent)
{
    if (!has_holders(terminal->report))
        return;
    struct mt_profile own = *terminal->report->profile;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct mt_row));
    for (size_t row = 0; row < own.row_count; row++)
        if (mt_tally_row(&own, row, MT_METRIC_HELD) && mt_places_find(places, &own, row) == place)
            g_array_append_val(rows, own.rows[row]);
    if (!rows->len)
        return;
    own.rows = (const struct mt_row *)rows->data;
    own.row_count = rows->len;
    struct mt_report held = {.profile = &own, .metric = MT_METRIC_HELD};
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(&held, MT_BY_FUNCTION);
    mt_call_tree_sort(tree, MT_ORDER_TOTAL);
    mt_terminal_cell(terminal, indent, "at the snapshot:  ");
    add_fates(terminal, tree);
    mt_terminal_end(terminal);
}
