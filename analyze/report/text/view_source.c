/* view_source.c: a function's source lines, with total and self beside them. */
#include "report/derive.h"
#include "report/text/text_report.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { CONTEXT_LINES = 3, MAX_SOURCE_BYTES = 64 << 20 };

struct source_line {
    const char *file;
    uint32_t number;
    struct mt_sum sum;
};

static int by_place(const void *first, const void *second)
{
    const struct source_line *a = first, *b = second;
    int order = strcmp(a->file, b->file);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

static struct source_line *line_at(GArray *lines, const struct mt_frame *frame)
{
    struct source_line wanted = {.file = frame->file, .number = frame->line};
    for (guint i = 0; i < lines->len; i++)
        if (by_place(&g_array_index(lines, struct source_line, i), &wanted) == 0)
            return &g_array_index(lines, struct source_line, i);
    g_array_append_val(lines, wanted);
    return &g_array_index(lines, struct source_line, lines->len - 1);
}

static bool is_same_call(const struct mt_frame *a, const struct mt_frame *b)
{
    return a->module == b->module && a->offset == b->offset && a->line == b->line &&
           g_strcmp0(a->file, b->file) == 0 && g_strcmp0(a->symbol, b->symbol) == 0;
}

/* The full names of the functions that these simplified frames came from. */
static GHashTable *raw_names_of(const struct mt_profile *profile, const GPtrArray *frames)
{
    GHashTable *found = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (size_t i = 1; i < profile->node_count[MT_STACKS_RAW]; i++) {
        const struct mt_frame *frame = profile->nodes[MT_STACKS_RAW][i].frame;
        if (!g_hash_table_add(seen, (void *)frame))
            continue;
        for (guint k = 0; k < frames->len; k++)
            if (is_same_call(frame, frames->pdata[k]))
                g_hash_table_add(found, (void *)frame->label);
    }
    return found;
}

/* Totals come from the raw stacks: simplifying merges recursion, and would hide the line that recurs. */
static void add_totals(const struct mt_report *report, const GPtrArray *frames, GArray *lines)
{
    struct mt_report raw = *report;
    raw.stacks = MT_STACKS_RAW;
    g_autoptr(mt_call_tree) tree = mt_call_tree_build_for_source(&raw);
    g_autoptr(GHashTable) wanted = raw_names_of(report->profile, frames);
    g_autofree uint32_t *places = g_new0(uint32_t, mt_labels_count(tree->names) + 1); /* line's index + 1 */
    for (uint32_t i = 0; i < mt_labels_count(tree->names); i++) {
        const struct mt_label *label = mt_labels_get(tree->names, i);
        if (!label->frame->file || !g_hash_table_contains(wanted, label->label))
            continue;
        const struct source_line *line = line_at(lines, label->frame);
        places[i] = (uint32_t)(line - (struct source_line *)lines->data) + 1;
    }
    g_autofree uint32_t *keys = g_new(uint32_t, tree->count);
    for (uint32_t i = 0; i < tree->count; i++)
        keys[i] = places[tree->nodes[i].name];
    g_autofree struct mt_sum *sums = mt_derive_sums(tree, keys, lines->len + 1);
    for (guint i = 0; i < lines->len; i++)
        g_array_index(lines, struct source_line, i).sum.total = sums[i + 1].total;
}

static void gather_lines(const struct mt_call_tree *tree, const char *function, GArray *lines)
{
    g_autofree struct mt_sum *sums = mt_derive_sums_by_name(tree);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    for (uint32_t i = 0; i < mt_labels_count(tree->names); i++) {
        const struct mt_label *label = mt_labels_get(tree->names, i);
        if (!label->frame->file || strcmp(label->label, function) != 0)
            continue;
        g_ptr_array_add(frames, (void *)label->frame);
        mt_tally_add(&line_at(lines, label->frame)->sum.self, &sums[i].self);
    }
    add_totals(tree->report, frames, lines);
    g_array_sort(lines, by_place);
}

/* The file's lines, or NULL. The path comes from the trace, so it is opened only if it is an
 * ordinary file. */
static char **read_source(const char *path, struct stat *status)
{
    g_autofree char *contents = NULL;
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode) || !status->st_size ||
        status->st_size > MAX_SOURCE_BYTES || !g_file_get_contents(path, &contents, NULL, NULL))
        return NULL;
    return g_strsplit(g_strchomp(contents), "\n", -1);
}

static char **open_source(struct mt_terminal *terminal, const char *file)
{
    const struct mt_report *report = terminal->report;
    struct stat status;
    g_autofree char *rooted = report->sysroot ? g_build_filename(report->sysroot, file, NULL) : NULL;
    char **source = rooted ? read_source(rooted, &status) : NULL;
    if (!source)
        source = read_source(file, &status);
    mt_terminal_add(terminal, MT_CYAN "%s" MT_PLAIN, mt_terminal_safe(terminal, file));
    if (!source)
        mt_terminal_add(terminal, MT_YELLOW " cannot be read; --sysroot DIR looks for it elsewhere");
    else if ((uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec >
             report->profile->start_unix_ns)
        mt_terminal_add(terminal, MT_YELLOW " is newer than the trace, so its lines may have moved");
    mt_terminal_wrap(terminal);
    return source;
}

static void print_line(struct mt_terminal *terminal, const struct source_line *line, uint32_t number,
                       const char *code, const struct mt_tally *whole)
{
    struct mt_sum none = {0};
    const struct mt_sum *sum = line ? &line->sum : &none;
    mt_terminal_figure(terminal, &sum->total, whole);
    mt_terminal_figure(terminal, &sum->self, whole);
    if (!line) {
        int width = (int)mt_terminal_width(terminal->line->str);
        g_string_truncate(terminal->line, 0);
        mt_terminal_cell(terminal, width, "");
    }
    g_autoptr(GString) text = g_string_new(code);
    g_string_replace(text, "\t", "    ", 0);
    mt_terminal_add(terminal, MT_DIM " %5u" MT_PLAIN "  %s%s", number, line ? MT_BOLD : "",
                    mt_terminal_safe(terminal, g_strchomp(text->str)));
    mt_terminal_end(terminal);
}

static void print_file(struct mt_terminal *terminal, const struct source_line *lines, size_t count,
                       const struct mt_tally *whole)
{
    g_auto(GStrv) source = open_source(terminal, lines[0].file);
    uint64_t length = source ? g_strv_length(source) : 0, next = 1;
    mt_terminal_titles(terminal, "TOTAL", "SELF", "LINE");
    for (size_t i = 0; i < count; i++) {
        uint64_t number = lines[i].number, from = MAX(next + CONTEXT_LINES, number) - CONTEXT_LINES;
        if (i > 0 && from > next && source)
            mt_terminal_end(terminal);
        for (; from < number && from <= length; from++)
            print_line(terminal, NULL, from, source[from - 1], whole);
        print_line(terminal, &lines[i], number, number && number <= length ? source[number - 1] : "", whole);
        uint64_t last = MIN(number + CONTEXT_LINES, i + 1 < count ? lines[i + 1].number - 1 : length);
        for (next = number + 1; number && next <= MIN(last, length); next++)
            print_line(terminal, NULL, next, source[next - 1], whole);
    }
}

int mt_view_source(struct mt_terminal *terminal, struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build_for_source(terminal->report);
    uint32_t name;
    int rc = mt_derive_find(tree, terminal->report->function, &name, err);
    if (rc < 0)
        return rc;
    const struct mt_label *function = mt_labels_get(tree->names, name);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct source_line));
    gather_lines(tree, function->label, lines);
    if (!lines->len)
        return mt_fail(err, -EINVAL, "%s has no line numbers: build it with -g, or give --debug-dir",
                       function->text);
    mt_terminal_heading(terminal);
    const struct source_line *all = (const struct source_line *)lines->data;
    for (guint from = 0, to = 0; from < lines->len; from = to) {
        while (to < lines->len && strcmp(all[to].file, all[from].file) == 0)
            to++;
        if (from)
            mt_terminal_end(terminal);
        mt_terminal_add(terminal, MT_BOLD "%s" MT_PLAIN " in ", function->text);
        print_file(terminal, all + from, to - from, &tree->nodes[0].total);
    }
    return 0;
}
