/* dot.c: the call graph of the largest functions, for Graphviz. A dashed edge passes through functions that
 * were left out. A stack counts once on each node and edge, however often it recurs. */
#include "report/derive.h"
#include "report/export/exporters.h"
#include "report/string_table.h"
#include "report/wording.h"

#include <math.h>

enum { NODES_SHOWN = 60, EDGES_PER_NODE = 3, NAME_CHARACTERS = 60 };

struct edge {
    uint32_t from, to; /* names */
    bool direct;
    struct mt_tally total;
};

struct ranking {
    const struct mt_report *report;
    const struct mt_sum *sums;
};

/* Inside quotes Graphviz reads both backslash escapes and HTML entities. */
static void print_quoted(FILE *out, const char *printable, long most_characters)
{
    bool fits = g_utf8_strlen(printable, -1) <= most_characters;
    g_autofree char *part = fits ? g_strdup(printable) : g_utf8_substring(printable, 0, most_characters - 1);
    g_autoptr(GString) text = g_string_new(part);
    g_string_replace(text, "\\", "\\\\", 0);
    g_string_replace(text, "\"", "\\\"", 0);
    g_string_replace(text, "&", "&amp;", 0);
    fprintf(out, "%s%s", text->str, fits ? "" : "…");
}

/* Self counts as well as total, or the long chains of callers would crowd out the functions that allocate. */
static double importance(const struct ranking *ranking, uint32_t name)
{
    const struct mt_sum *sum = &ranking->sums[name];
    return fabs(mt_tally_value(ranking->report, &sum->total)) +
           8 * fabs(mt_tally_value(ranking->report, &sum->self));
}

static int by_importance(const void *a, const void *b, void *ranking)
{
    double first = importance(ranking, *(const uint32_t *)a),
           second = importance(ranking, *(const uint32_t *)b);
    return (first < second) - (first > second);
}

static GArray *choose_names(const struct mt_call_tree *tree, const struct mt_sum *sums)
{
    GArray *names = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < mt_labels_count(tree->names); i++)
        if (mt_tally_shows(&sums[i].total) || mt_tally_shows(&sums[i].self))
            g_array_append_val(names, i);
    g_array_sort_with_data(names, by_importance, &(struct ranking){tree->report, sums});
    return g_array_set_size(names, MIN(names->len, tree->report->limit ? tree->report->limit : NODES_SHOWN));
}

static int by_total(const void *a, const void *b, void *report)
{
    return mt_tally_compare(report, &((const struct edge *)a)->total, &((const struct edge *)b)->total);
}

static GArray *find_edges(const struct mt_call_tree *tree, const bool *kept)
{
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(struct edge));
    g_auto(mt_string_table) numbers = mt_string_table_new();
    g_autofree uint32_t *nearest = g_new0(uint32_t, tree->count); /* kept node at or above each */
    g_autofree uint32_t *keys = g_new0(uint32_t, tree->count);    /* edge into each, + 1 */
    for (uint32_t i = 1; i < tree->count; i++) {
        const struct mt_call_node *node = &tree->nodes[i];
        uint32_t above = nearest[node->parent];
        nearest[i] = kept[node->name] ? i : above;
        if (!kept[node->name] || !above)
            continue;
        struct edge edge = {.from = tree->nodes[above].name, .to = node->name, .direct = true};
        gboolean is_new;
        keys[i] = mt_string_table_add_pair(&numbers, edge.from, edge.to, &is_new) + 1;
        if (is_new)
            g_array_append_val(edges, edge);
        g_array_index(edges, struct edge, keys[i] - 1).direct &= above == node->parent;
    }
    g_autofree struct mt_sum *sums = mt_derive_sums(tree, keys, edges->len + 1);
    for (guint i = 0; i < edges->len; i++)
        g_array_index(edges, struct edge, i).total = sums[i + 1].total;
    g_array_sort_with_data(edges, by_total, (void *)tree->report);
    return edges;
}

static void print_figure(FILE *out, const char *before, const struct mt_call_tree *tree,
                         const struct mt_tally *tally)
{
    const struct mt_report *report = tree->report;
    g_autofree char *value = mt_wording_value(report, mt_tally_value(report, tally));
    g_autofree char *share =
        mt_wording_share(mt_tally_value(report, tally), mt_tally_value(report, &tree->nodes[0].total));
    fprintf(out, "%s%s", before, value);
    if (!report->base || mt_tally_is_noise(report, tally))
        fprintf(out, " (%s)", report->base ? "noise" : share);
}

static void print_node(FILE *out, const struct mt_call_tree *tree, uint32_t name, const struct mt_sum *sum,
                       double most)
{
    const struct mt_report *report = tree->report;
    double total = mt_tally_value(report, &sum->total), self = mt_tally_value(report, &sum->self);
    fprintf(out, "  n%u [label=\"", name);
    print_quoted(out, mt_labels_get(tree->names, name)->text, NAME_CHARACTERS);
    print_figure(out, "\\ntotal ", tree, &sum->total);
    if (mt_tally_shows(&sum->self))
        print_figure(out, "\\nself ", tree, &sum->self);
    double hue = !report->base ? 0.08 : total > 0 ? 0 : 0.62;
    double strength = mt_tally_is_noise(report, &sum->total) ? 0 : fmin(fabs(total) / most, 1);
    fprintf(out, "\", fillcolor=\"%.2f %.2f 1\", fontsize=%.0f];\n", hue, 0.05 + 0.5 * strength,
            11 + 12 * sqrt(fmin(fabs(self) / most, 1)));
}

int mt_write_dot(const struct mt_report *report, FILE *out, G_GNUC_UNUSED struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(report, MT_BY_FUNCTION);
    g_autofree struct mt_sum *sums = mt_derive_sums_by_name(tree);
    g_autoptr(GArray) names = choose_names(tree, sums);
    g_autofree bool *kept = g_new0(bool, mt_labels_count(tree->names) + 1);
    double most = 1;
    for (guint i = 0; i < names->len; i++) {
        kept[g_array_index(names, uint32_t, i)] = true;
        most = fmax(most, fabs(mt_tally_value(report, &sums[g_array_index(names, uint32_t, i)].total)));
    }
    fputs("digraph memtrace {\n  graph [fontname=\"sans-serif\", labelloc=t, labeljust=l, label=\"", out);
    g_auto(GStrv) lines = mt_wording_lines(report);
    for (char **line = lines; *line; line++) {
        print_quoted(out, *line, 3L * NAME_CHARACTERS);
        fputs("\\l", out);
    }
    fputs("\"];\n  node [shape=box, style=filled, fontname=\"sans-serif\"];\n"
          "  edge [fontname=\"sans-serif\", fontsize=10, color=gray40];\n",
          out);
    for (guint i = 0; i < names->len; i++)
        print_node(out, tree, g_array_index(names, uint32_t, i), &sums[g_array_index(names, uint32_t, i)],
                   most);
    g_autoptr(GArray) edges = find_edges(tree, kept);
    for (guint i = 0; i < MIN(edges->len, EDGES_PER_NODE * names->len); i++) {
        const struct edge *edge = &g_array_index(edges, struct edge, i);
        double value = mt_tally_value(report, &edge->total);
        if (!mt_tally_shows(&edge->total))
            continue;
        g_autofree char *label = mt_wording_value(report, value);
        fprintf(out, "  n%u -> n%u [label=\" %s\", penwidth=%.1f%s];\n", edge->from, edge->to, label,
                1 + 4 * fmin(fabs(value) / most, 1), edge->direct ? "" : ", style=dashed");
    }
    fputs("}\n", out);
    return 0;
}
