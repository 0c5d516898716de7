/* view_tree.c: the call tree and the butterfly. An only child stands straight under its parent, so that deep
 * stacks do not run off the screen. */
#include "report/derive.h"
#include "report/text/text_report.h"

#include <math.h>
#include <string.h>

/* Without --limit: the largest nodes, and all others that have this share of the root. */
enum { LEAST_ROWS = 40, LEAST_PERCENT = 2 };

struct drawing {
    struct mt_terminal *terminal;
    const struct mt_call_tree *tree;
    const struct mt_sum *own; /* by name: shown in place of self where callers hang below; else NULL */
    const struct mt_tally *profile_total;
    const bool *shown;
    GString *margin;
    GArray *margin_lengths;
};

static double change_size(const struct mt_report *report, const struct mt_tally *tally)
{
    return fabs(mt_tally_value(report, tally));
}

static int by_heat(const void *first, const void *second, void *context)
{
    const double *heat = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return heat[a] != heat[b] ? (heat[a] < heat[b]) - (heat[a] > heat[b]) : (a > b) - (a < b);
}

/* A node is as hot as the largest figure at or under it, so that changes which cancel out are
 * still reached. */
static bool *choose_nodes(const struct mt_call_tree *tree)
{
    const struct mt_report *report = tree->report;
    g_autofree double *heat = g_new0(double, tree->count);
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = tree->count - 1; i > 0; i--) {
        const struct mt_call_node *node = &tree->nodes[i];
        if (mt_tally_shows(&node->total))
            heat[i] = fmax(heat[i], fmax(change_size(report, &node->total), 0.25));
        heat[node->parent] = fmax(heat[node->parent], heat[i]);
        if (heat[i] > 0)
            g_array_append_val(order, i);
    }
    g_array_sort_with_data(order, by_heat, heat);
    double least = fmax(heat[0], change_size(report, &tree->nodes[0].total)) * LEAST_PERCENT / 100;
    bool *shown = g_new0(bool, tree->count);
    for (guint i = 0; i < order->len; i++) {
        uint32_t node = g_array_index(order, uint32_t, i);
        shown[node] = report->limit ? i < report->limit : i < LEAST_ROWS || heat[node] >= least;
    }
    return shown;
}

/* What passes through the node to children that are not shown. */
static struct mt_tally hidden_under(const struct drawing *drawing, uint32_t node)
{
    const struct mt_call_node *nodes = drawing->tree->nodes;
    struct mt_tally rest = nodes[node].total, shown = *mt_call_tree_self(drawing->tree, node);
    for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling)
        if (drawing->shown[child])
            mt_tally_add(&shown, &nodes[child].total);
    mt_tally_subtract(&rest, &shown);
    return rest;
}

/* A tiny remainder gets no row of its own unless rows were asked for: it would indent all that stands beside
 * it. */
static bool is_worth_a_row(const struct drawing *drawing, const struct mt_tally *rest)
{
    const struct mt_report *report = drawing->tree->report;
    double least = change_size(report, &drawing->tree->nodes[0].total) * LEAST_PERCENT / 100;
    return mt_tally_shows(rest) && (report->limit || change_size(report, rest) >= least);
}

static bool has_row_after(const struct drawing *drawing, uint32_t node)
{
    const struct mt_call_node *nodes = drawing->tree->nodes;
    for (uint32_t next = nodes[node].next_sibling; next; next = nodes[next].next_sibling)
        if (drawing->shown[next])
            return true;
    struct mt_tally rest = hidden_under(drawing, nodes[node].parent);
    return is_worth_a_row(drawing, &rest);
}

static uint32_t first_shown_child(const struct drawing *drawing, uint32_t node)
{
    uint32_t child = drawing->tree->nodes[node].first_child;
    while (child && !drawing->shown[child])
        child = drawing->tree->nodes[child].next_sibling;
    return child;
}

/* A deep margin keeps only its inner end, to leave room for the name. */
static void add_margin(const struct drawing *drawing, const char *joint)
{
    const char *margin = drawing->margin->str;
    unsigned columns = drawing->terminal->report->columns;
    long excess = columns ? g_utf8_strlen(margin, -1) - columns / 4 : 0;
    mt_terminal_add(drawing->terminal, "  " MT_DIM "%s%s%s" MT_PLAIN, excess > 0 ? "«" : "",
                    excess > 0 ? g_utf8_offset_to_pointer(margin, excess + 1) : margin, joint);
}

static bool enter(uint32_t node, void *context)
{
    struct drawing *drawing = context;
    if (!drawing->shown[node])
        return false;
    const struct mt_call_tree *tree = drawing->tree;
    const struct mt_call_node *call_node = &tree->nodes[node];
    bool more = has_row_after(drawing, node),
         only = !more && first_shown_child(drawing, call_node->parent) == node;
    mt_terminal_figure(drawing->terminal, &call_node->total, &tree->nodes[0].total);
    if (drawing->own)
        mt_terminal_figure(drawing->terminal, &drawing->own[call_node->name].total, drawing->profile_total);
    else
        mt_terminal_figure(drawing->terminal, mt_call_tree_self(tree, node), &tree->nodes[0].total);
    add_margin(drawing, only ? "" : more ? "├ " : "└ ");
    mt_terminal_add(drawing->terminal, "%s", mt_call_tree_text(tree, node));
    mt_terminal_add_range(drawing->terminal, &call_node->total);
    mt_terminal_end(drawing->terminal);
    g_array_append_val(drawing->margin_lengths, drawing->margin->len);
    g_string_append(drawing->margin, only ? "" : more ? "│ " : "  ");
    return true;
}

static void print_rest(const struct drawing *drawing, uint32_t node)
{
    struct mt_tally rest = hidden_under(drawing, node);
    if (!is_worth_a_row(drawing, &rest))
        return;
    struct mt_terminal *terminal = drawing->terminal;
    mt_terminal_figure(terminal, &rest, &drawing->tree->nodes[0].total);
    mt_terminal_cell(terminal, (int)mt_terminal_width(terminal->line->str), "");
    add_margin(drawing, "└ …");
    mt_terminal_end(terminal);
}

static void leave(uint32_t node, void *context)
{
    struct drawing *drawing = context;
    GArray *lengths = drawing->margin_lengths;
    print_rest(drawing, node);
    g_string_truncate(drawing->margin, g_array_index(lengths, gsize, lengths->len - 1));
    g_array_set_size(lengths, lengths->len - 1);
}

/* `source` is the whole tree if callers hang below in `tree`; else NULL. */
static void draw(struct mt_terminal *terminal, struct mt_call_tree *tree, const struct mt_call_tree *source,
                 const char *title)
{
    mt_call_tree_sort(tree, MT_ORDER_TOTAL);
    g_autofree struct mt_sum *own = source ? mt_derive_sums_by_name(source) : NULL;
    g_autofree bool *shown = choose_nodes(tree);
    g_autoptr(GString) margin = g_string_new(NULL);
    g_autoptr(GArray) lengths = g_array_new(FALSE, FALSE, sizeof(gsize));
    struct drawing drawing = {terminal, tree,   own,    source ? &source->nodes[0].total : NULL,
                              shown,    margin, lengths};
    mt_terminal_titles(terminal, source ? "PASSED" : "TOTAL", source ? "OWN TOTAL" : "SELF", title);
    mt_call_tree_walk(tree, enter, leave, &drawing);
    print_rest(&drawing, 0);
}

/* Keeps all of a small tree, and of a large one far more than will be shown. */
static struct mt_pruning pruning_for(const struct mt_call_tree *tree, const struct mt_tally *whole)
{
    const struct mt_report *report = tree->report;
    double size = change_size(report, whole);
    if (tree->count < 10000)
        return (struct mt_pruning){0};
    return (struct mt_pruning){change_size, fmax(size / fmax(1000, report->limit), 0.5)};
}

int mt_view_tree(struct mt_terminal *terminal, G_GNUC_UNUSED struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(terminal->report, MT_BY_FUNCTION);
    mt_terminal_heading(terminal);
    bool is_held = terminal->report->metric == MT_METRIC_HELD;
    if (!terminal->report->icicle) {
        draw(terminal, tree, NULL,
             is_held ? "HOLDER, WITH WHAT IT HOLDS BELOW" : "FRAME, WITH CALLEES BELOW");
        return 0;
    }
    g_autoptr(mt_call_tree) inverted = mt_derive_inverted(tree, pruning_for(tree, &tree->nodes[0].total));
    draw(terminal, inverted, tree,
         is_held ? "BLOCKS, WITH THEIR HOLDERS BELOW" : "FRAME, WITH CALLERS BELOW");
    return 0;
}

int mt_view_butterfly(struct mt_terminal *terminal, struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(terminal->report, MT_BY_FUNCTION);
    uint32_t name;
    int rc = mt_derive_find(tree, terminal->report->function, &name, err);
    if (rc < 0)
        return rc;
    g_autoptr(mt_call_tree) callees = mt_derive_callees(tree, name);
    g_autoptr(mt_call_tree) callers =
        mt_derive_callers(tree, name, pruning_for(tree, &callees->nodes[0].total));
    mt_terminal_heading(terminal);
    bool is_held = terminal->report->metric == MT_METRIC_HELD;
    draw(terminal, callers, tree, is_held ? "HELD BY" : "CALLERS");
    mt_terminal_end(terminal);
    draw(terminal, callees, NULL, is_held ? "HOLDS" : "CALLEES");
    return 0;
}
