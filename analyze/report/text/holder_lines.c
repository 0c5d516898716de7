#include "report/text/holder_lines.h"

#include "report/text/text_report.h"
#include "report/wording.h"

enum { PATHS_SHOWN = 20 };

void mt_holder_lines_add_path(struct mt_terminal *terminal, const struct mt_call_tree *tree, uint32_t node)
{
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    for (; node; node = tree->nodes[node].parent)
        g_ptr_array_add(steps, (void *)mt_call_tree_text(tree, node));
    mt_terminal_add(terminal, MT_BOLD "%s" MT_PLAIN, (const char *)steps->pdata[steps->len - 1]);
    for (guint i = steps->len - 1; i-- > 0;) {
        const char *text = steps->pdata[i], *joint = strstr(text, MT_HOLDER_JOINT);
        mt_terminal_add(terminal, MT_DIM " > " MT_PLAIN "%.*s",
                        (int)(joint ? (size_t)(joint - text) : strlen(text)), text);
    }
}

void mt_holder_lines_titles(struct mt_terminal *terminal, const char *text)
{
    bool by_count = terminal->report->by_count;
    mt_terminal_add(terminal, MT_BOLD);
    mt_terminal_figure_heading(terminal, by_count ? "BLOCKS" : "HELD");
    mt_terminal_add(terminal, " %10s  %s", by_count ? "HELD" : "BLOCKS", text);
    mt_terminal_end(terminal);
}

static int by_self(const void *first, const void *second, void *context)
{
    const struct mt_call_tree *tree = context;
    return mt_tally_compare(tree->report, mt_call_tree_self(tree, *(const uint32_t *)first),
                            mt_call_tree_self(tree, *(const uint32_t *)second));
}

int mt_view_paths(struct mt_terminal *terminal, G_GNUC_UNUSED struct mt_error *err)
{
    const struct mt_report *report = terminal->report;
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(report, MT_BY_FUNCTION);
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t node = 1; node < tree->count; node++)
        if (mt_tally_shows(mt_call_tree_self(tree, node)))
            g_array_append_val(ends, node);
    g_array_sort_with_data(ends, by_self, tree);
    struct mt_tally total = mt_tally_total(report);
    mt_terminal_heading(terminal);
    mt_holder_lines_titles(terminal, "SHORTEST PATH FROM A ROOT");
    guint shown = MIN(ends->len, report->limit ? report->limit : PATHS_SHOWN);
    for (guint i = 0; i < shown; i++) {
        uint32_t node = g_array_index(ends, uint32_t, i);
        mt_terminal_figures(terminal, mt_call_tree_self(tree, node), &total);
        mt_terminal_add(terminal, "  ");
        mt_holder_lines_add_path(terminal, tree, node);
        mt_terminal_end(terminal);
    }
    if (ends->len > shown) {
        mt_terminal_add(terminal, MT_DIM "and %s more; see --limit",
                        mt_terminal_count(terminal, ends->len - shown));
        mt_terminal_end(terminal);
    }
    return 0;
}
