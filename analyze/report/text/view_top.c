/* view_top.c: flat tables of total and self, by function, source file and line. */
#include "base/text.h"
#include "report/derive.h"
#include "report/string_table.h"
#include "report/text/text_report.h"

#include <string.h>

enum { ROWS_SHOWN = 40 };

struct table_row {
    const char *text;
    const struct mt_sum *sum;
};

static int by_rank(const void *first, const void *second, void *context)
{
    const struct mt_report *report = context;
    const struct table_row *a = first, *b = second;
    int self = mt_tally_compare(report, &a->sum->self, &b->sum->self);
    int total = mt_tally_compare(report, &a->sum->total, &b->sum->total);
    int order = (report->by_self && self) || !total ? self : total;
    return order ? order : strcmp(a->text, b->text);
}

static void print_table(struct mt_terminal *terminal, const struct mt_call_tree *tree,
                        const struct mt_sum *sums, const GPtrArray *texts, const char *title)
{
    const struct mt_report *report = terminal->report;
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct table_row));
    for (guint i = 0; i < texts->len; i++)
        if (mt_tally_shows(&sums[i].total) || mt_tally_shows(&sums[i].self))
            g_array_append_vals(entries, &(struct table_row){texts->pdata[i], &sums[i]}, 1);
    g_array_sort_with_data(entries, by_rank, (void *)report);

    mt_terminal_heading(terminal);
    mt_terminal_titles(terminal, "TOTAL", "SELF", title);
    guint shown = MIN(entries->len, report->limit ? report->limit : ROWS_SHOWN);
    for (guint i = 0; i < shown; i++) {
        const struct table_row *entry = &g_array_index(entries, struct table_row, i);
        mt_terminal_figure(terminal, &entry->sum->total, &tree->nodes[0].total);
        mt_terminal_figure(terminal, &entry->sum->self, &tree->nodes[0].total);
        mt_terminal_add(terminal, "  %s", entry->text);
        mt_terminal_add_range(terminal, &entry->sum->total);
        mt_terminal_end(terminal);
    }
    if (shown < entries->len) {
        mt_terminal_add(terminal, MT_DIM "%s more; --limit N shows them.",
                        mt_terminal_count(terminal, entries->len - shown));
        mt_terminal_end(terminal);
    }
}

int mt_view_top(struct mt_terminal *terminal, G_GNUC_UNUSED struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(terminal->report, MT_BY_FUNCTION);
    g_autofree struct mt_sum *sums = mt_derive_sums_by_name(tree);
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (uint32_t i = 0; i < mt_labels_count(tree->names); i++)
        g_ptr_array_add(texts, (void *)mt_labels_get(tree->names, i)->text);
    print_table(terminal, tree, sums, texts, "FRAME");
    return 0;
}

/* Two builds may lie in two folders, so a comparison goes by the file's own name. */
static char *file_of(const struct mt_report *report, const struct mt_frame *frame)
{
    if (frame->file)
        return report->base ? g_path_get_basename(frame->file) : g_strdup(frame->file);
    return frame->module ? g_strdup_printf("[%s]", frame->module->name) : g_strdup("[no file]");
}

int mt_view_files(struct mt_terminal *terminal, G_GNUC_UNUSED struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build_for_source(terminal->report);
    g_auto(mt_string_table) files = mt_string_table_new();
    g_autofree uint32_t *file_ids = g_new0(uint32_t, mt_labels_count(tree->names) + 1);
    for (uint32_t i = 0; i < mt_labels_count(tree->names); i++) {
        g_autofree char *file = file_of(terminal->report, mt_labels_get(tree->names, i)->frame);
        file_ids[i] = mt_string_table_add_printable(&files, file);
    }
    g_autofree uint32_t *keys = g_new(uint32_t, tree->count);
    for (uint32_t i = 0; i < tree->count; i++)
        keys[i] = file_ids[tree->nodes[i].name];
    g_autofree struct mt_sum *sums = mt_derive_sums(tree, keys, files.texts->len);
    print_table(terminal, tree, sums, files.texts, "FILE");
    return 0;
}

/* A frame with no line stands for all of its function. */
static char *line_of(const struct mt_label *name)
{
    if (!name->frame->file || !name->frame->line)
        return g_strdup(name->label);
    g_autofree char *file = g_path_get_basename(name->frame->file);
    return g_strdup_printf("%s:%u  %s", file, name->frame->line, name->label);
}

int mt_view_lines(struct mt_terminal *terminal, G_GNUC_UNUSED struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build_for_source(terminal->report);
    g_autofree struct mt_sum *sums = mt_derive_sums_by_name(tree);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < mt_labels_count(tree->names); i++) {
        g_autofree char *line = line_of(mt_labels_get(tree->names, i));
        g_ptr_array_add(texts, mt_text_printable(line));
    }
    print_table(terminal, tree, sums, texts, "LINE");
    return 0;
}
