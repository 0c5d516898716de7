#include "report/text/terminal.h"

#include "base/text.h"
#include "report/wording.h"
#include "symbols/interpreted.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { NARROWEST = 20, VALUE_WIDTH = 11, SHARE_WIDTH = 7 };

void mt_report_fit(struct mt_report *report, FILE *out)
{
    bool is_terminal = isatty(fileno(out));
    const char *no_colour = getenv("NO_COLOR"), *columns = getenv("COLUMNS");
    report->colour = is_terminal && !(no_colour && *no_colour) && g_strcmp0(getenv("TERM"), "dumb") != 0;
    struct winsize size;
    guint64 wanted;
    if (columns && g_ascii_string_to_unsigned(columns, 10, 1, 10000, &wanted, NULL))
        report->columns = MAX(wanted, NARROWEST);
    else if (is_terminal && ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col)
        report->columns = MAX(size.ws_col, NARROWEST);
    else
        report->columns = 0;
}

struct mt_terminal mt_terminal_open(const struct mt_report *report, FILE *out)
{
    return (struct mt_terminal){report, out, g_string_new(NULL), g_ptr_array_new_with_free_func(g_free)};
}

void mt_terminal_close(struct mt_terminal *terminal)
{
    g_string_free(terminal->line, TRUE);
    g_ptr_array_unref(terminal->pieces);
}

/* Steps over one character or style, and gives its width. */
static unsigned step(const char **text)
{
    if (**text == '\033') {
        *text = strchr(*text, 'm') + 1;
        return 0;
    }
    gunichar c = g_utf8_get_char(*text);
    *text = g_utf8_next_char(*text);
    return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

unsigned mt_terminal_width(const char *text)
{
    unsigned width = 0;
    while (*text)
        width += step(&text);
    return width;
}

/* The end of the part that fits. */
static const char *fitting(const char *text, unsigned columns)
{
    unsigned width = 0;
    for (const char *next = text; *next && (width += step(&next)) <= columns;)
        text = next;
    return text;
}

static void print_line(const struct mt_terminal *terminal, const char *text, const char *end,
                       const char *tail)
{
    bool styled = false;
    while (end > text && end[-1] == ' ' && !*tail)
        end--;
    for (const char *next = text; text < end; text = next) {
        step(&next);
        styled |= *text == '\033';
        if (*text != '\033' || terminal->report->colour)
            fwrite(text, 1, (size_t)(next - text), terminal->out);
    }
    fprintf(terminal->out, "%s%s\n", tail, styled && terminal->report->colour ? MT_PLAIN : "");
}

static void finish(struct mt_terminal *terminal, const char *rest)
{
    unsigned columns = terminal->report->columns;
    if (columns && mt_terminal_width(rest) > columns)
        print_line(terminal, rest, fitting(rest, columns - 1), "…");
    else
        print_line(terminal, rest, rest + strlen(rest), "");
    g_string_truncate(terminal->line, 0);
    g_ptr_array_set_size(terminal->pieces, 0);
}

void mt_terminal_end(struct mt_terminal *terminal)
{
    finish(terminal, terminal->line->str);
}

/* Prefers the wide gap between two facts, and then a clause's end, to any other space. */
static const char *break_before(const char *text, const char *end)
{
    static const char *const gaps[] = {"   ", "; ", " + ", " "};
    for (size_t i = 0; i < G_N_ELEMENTS(gaps); i++) {
        const char *gap = g_strrstr_len(text, end - text + 1, gaps[i]);
        if (gap && gap > text + (end - text) / 3)
            return gap + (*gap != ' ');
    }
    return end;
}

void mt_terminal_wrap(struct mt_terminal *terminal)
{
    const char *text = terminal->line->str, *end;
    while (terminal->report->columns && *(end = fitting(text, terminal->report->columns))) {
        end = break_before(text, end);
        print_line(terminal, text, end, "");
        text = end + strspn(end, " ");
    }
    finish(terminal, text);
}

void mt_terminal_add(struct mt_terminal *terminal, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(terminal->line, format, arguments);
    va_end(arguments);
}

void mt_terminal_cell(struct mt_terminal *terminal, int width, const char *text)
{
    int spaces = MAX(abs(width) - (int)mt_terminal_width(text), 0);
    mt_terminal_add(terminal, "%*s%s%*s", width > 0 ? spaces : 0, "", text, width < 0 ? spaces : 0, "");
}

void mt_terminal_figure_heading(struct mt_terminal *terminal, const char *title)
{
    mt_terminal_cell(terminal, VALUE_WIDTH, title);
    mt_terminal_cell(terminal, SHARE_WIDTH + (terminal->report->base ? 1 : 0),
                     terminal->report->base ? "CHANGE" : "SHARE");
}

void mt_terminal_titles(struct mt_terminal *terminal, const char *first, const char *second, const char *text)
{
    mt_terminal_add(terminal, MT_BOLD);
    mt_terminal_figure_heading(terminal, first);
    mt_terminal_figure_heading(terminal, second);
    mt_terminal_add(terminal, "  %s", text);
    mt_terminal_end(terminal);
}

/* In a comparison a share of the whole would say little, so this is the figure's own relative change. */
static const char *relative_change(struct mt_terminal *terminal, const struct mt_tally *tally)
{
    double change = mt_tally_value(terminal->report, tally),
           base = mt_tally_weight(terminal->report, &tally->base);
    if (fabs(change) < 0.5)
        return "";
    if (mt_tally_is_noise(terminal->report, tally))
        return "noise";
    if (base == 0 || mt_amount_is_empty(&tally->now))
        return base == 0 ? "new" : "gone";
    if (change >= 9 * base)
        return mt_terminal_keep(terminal, g_strdup_printf("×%.0f", (base + change) / base));
    const char *share = mt_terminal_keep(terminal, mt_wording_share(change, base));
    return *share == '<' ? share
                         : mt_terminal_keep(terminal, g_strconcat(change > 0 ? "+" : "-", share, NULL));
}

void mt_terminal_figure(struct mt_terminal *terminal, const struct mt_tally *tally,
                        const struct mt_tally *whole)
{
    const struct mt_report *report = terminal->report;
    double value = mt_tally_value(report, tally);
    if (fabs(value) < 0.5 || mt_tally_is_noise(report, tally))
        mt_terminal_add(terminal, MT_DIM);
    else if (report->base)
        mt_terminal_add(terminal, "%s", value > 0 ? MT_RED : MT_BLUE);
    mt_terminal_cell(terminal, VALUE_WIDTH, mt_terminal_keep(terminal, mt_wording_value(report, value)));
    if (report->base)
        mt_terminal_cell(terminal, SHARE_WIDTH + 1, relative_change(terminal, tally));
    else
        mt_terminal_cell(terminal, SHARE_WIDTH,
                         mt_terminal_keep(terminal, mt_wording_share(value, mt_tally_value(report, whole))));
    mt_terminal_add(terminal, MT_PLAIN);
}

const char *mt_terminal_range(struct mt_terminal *terminal, const struct mt_tally *tally)
{
    const struct mt_report *report = terminal->report;
    if (!mt_tally_is_rough(report, tally))
        return NULL;
    if (!report->by_count)
        return mt_terminal_keep(terminal, mt_wording_range(report, tally));
    /* Counts have no interval of their own, so blocks are taken to be of the mean size. */
    double low, high, blocks_per_byte = tally->now.blocks / tally->now.bytes;
    mt_tally_interval(report, tally, &low, &high);
    return mt_terminal_keep(terminal, g_strconcat(mt_terminal_count(terminal, low * blocks_per_byte), " to ",
                                                  mt_terminal_count(terminal, high * blocks_per_byte), NULL));
}

void mt_terminal_add_range(struct mt_terminal *terminal, const struct mt_tally *tally)
{
    const char *range = mt_terminal_range(terminal, tally);
    if (range)
        mt_terminal_add(terminal, MT_DIM "  (%s)" MT_PLAIN, range);
}

const char *mt_terminal_keep(struct mt_terminal *terminal, char *text)
{
    g_ptr_array_add(terminal->pieces, text);
    return text;
}

const char *mt_terminal_safe(struct mt_terminal *terminal, const char *untrusted)
{
    return mt_terminal_keep(terminal, mt_text_printable(untrusted));
}

const char *mt_terminal_bytes(struct mt_terminal *terminal, double bytes)
{
    return mt_terminal_keep(terminal, mt_text_bytes(bytes));
}

const char *mt_terminal_count(struct mt_terminal *terminal, double count)
{
    return mt_terminal_keep(terminal, mt_text_count(count));
}

const char *mt_terminal_time(struct mt_terminal *terminal, uint64_t ns)
{
    return mt_terminal_keep(terminal, mt_text_duration((double)ns));
}

const char *mt_terminal_file_line(struct mt_terminal *terminal, const struct mt_frame *frame)
{
    if (!frame || !frame->file)
        return "";
    const char *name =
        mt_terminal_safe(terminal, mt_terminal_keep(terminal, g_path_get_basename(frame->file)));
    return mt_terminal_keep(terminal, frame->line ? g_strdup_printf(" %s:%u", name, frame->line)
                                                  : g_strconcat(" ", name, NULL));
}

static void print_caveats(struct mt_terminal *terminal, const struct mt_report *report)
{
    g_auto(GStrv) caveats = mt_wording_caveats(report);
    for (char **caveat = caveats; *caveat; caveat++) {
        mt_terminal_add(terminal, MT_DIM "%s", *caveat);
        mt_terminal_wrap(terminal);
    }
}

void mt_terminal_heading(struct mt_terminal *terminal)
{
    const struct mt_report *report = terminal->report;
    struct mt_tally total = mt_tally_total(report);
    mt_terminal_add(terminal, MT_BOLD "%s", mt_terminal_keep(terminal, mt_wording_subject(report)));
    mt_terminal_add(terminal, ":" MT_PLAIN " %s",
                    mt_terminal_keep(terminal, mt_wording_total(report, &total)));
    mt_terminal_wrap(terminal);
    mt_terminal_add(terminal, "Figures are %s", mt_terminal_keep(terminal, mt_wording_accuracy(report)));
    mt_terminal_wrap(terminal);
    print_caveats(terminal, report);
    mt_terminal_end(terminal);
}

static const char *text_of(struct mt_places *places, const struct mt_frame *frame)
{
    return mt_labels_get(places->labels, mt_labels_id(places->labels, frame))->text;
}

/* A comparison merges all the lines of a function, so it cannot name one. A label may have the file already.
 */
static const char *file_in_comparison(struct mt_terminal *terminal, struct mt_places *places,
                                      const struct mt_frame *frame)
{
    if (!frame || !mt_frame_is_interpreted(frame) ||
        g_strcmp0(mt_labels_get(places->labels, mt_labels_id(places->labels, frame))->label,
                  frame->function) != 0)
        return "";
    return mt_terminal_file_line(terminal, &(struct mt_frame){.file = frame->file});
}

/* The line's file says what the label may add to the function. */
static void add_frame(struct mt_terminal *terminal, struct mt_places *places, const struct mt_frame *frame,
                      const char *style)
{
    const char *line = places->report->base ? file_in_comparison(terminal, places, frame)
                                            : mt_terminal_file_line(terminal, frame);
    mt_terminal_add(terminal, "%s%s" MT_PLAIN MT_CYAN "%s" MT_PLAIN, style,
                    *line && frame->language ? mt_terminal_safe(terminal, frame->function)
                                             : text_of(places, frame),
                    line);
}

void mt_terminal_figures(struct mt_terminal *terminal, const struct mt_tally *tally,
                         const struct mt_tally *whole)
{
    struct mt_report other = *terminal->report;
    other.by_count = !other.by_count;
    mt_terminal_figure(terminal, tally, whole);
    mt_terminal_add(terminal, " ");
    mt_terminal_cell(terminal, 10,
                     mt_terminal_keep(terminal, mt_wording_value(&other, mt_tally_value(&other, tally))));
}

void mt_terminal_add_place(struct mt_terminal *terminal, struct mt_places *places,
                           const struct mt_place *place)
{
    mt_terminal_add(terminal, "%s", place->key.leak_kind == MT_LEAK_INDIRECT ? "(indirect) " : "");
    bool has_callee = place->callee && place->callee_bytes > place->bytes / 2;
    if (has_callee && mt_frame_has_callers_line(place->callee, place->frames[0])) {
        mt_terminal_add(terminal, "%s" MT_DIM " < " MT_PLAIN,
                        mt_terminal_safe(terminal, place->callee->function));
    } else if (has_callee) {
        add_frame(terminal, places, place->callee, "");
        mt_terminal_add(terminal, MT_DIM " < " MT_PLAIN);
    }
    add_frame(terminal, places, place->frames[0], MT_BOLD);
    for (size_t i = 1; i < MT_PLACE_FRAMES && place->frames[i]; i++)
        mt_terminal_add(terminal, MT_DIM " < %s" MT_PLAIN "%s", place->after_gap[i] ? "… < " : "",
                        mt_frame_is_interpreted(place->frames[i])
                            ? mt_terminal_safe(terminal, place->frames[i]->function)
                            : text_of(places, place->frames[i]));
}
