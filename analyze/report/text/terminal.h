/* terminal.h: lines of text for a terminal. A line may hold the styles below, which are dropped where colour
 * is off, and is cut to the terminal's width. Untrusted text goes through mt_terminal_safe(), so it holds no
 * style. */
#pragma once

#include "report/places.h"

#define MT_PLAIN "\033[0m"
#define MT_BOLD "\033[1m"
#define MT_DIM "\033[2m"
#define MT_RED "\033[31m"
#define MT_YELLOW "\033[33m"
#define MT_BLUE "\033[34m"
#define MT_CYAN "\033[36m"

/* Sets `columns` and `colour` to suit the stream and the environment. */
void mt_report_fit(struct mt_report *report, FILE *out);

struct mt_terminal {
    const struct mt_report *report;
    FILE *out;
    GString *line;
    GPtrArray *pieces;
};

struct mt_terminal mt_terminal_open(const struct mt_report *report, FILE *out);
void mt_terminal_close(struct mt_terminal *terminal);
typedef struct mt_terminal mt_terminal;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mt_terminal, mt_terminal_close)

/* Adds to the current line. */
void mt_terminal_add(struct mt_terminal *terminal, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Adds text and spaces to fill `width` columns: text on the right, or on the left if `width` is negative. */
void mt_terminal_cell(struct mt_terminal *terminal, int width, const char *text);
/* Adds a figure, red or blue if it is a change, and then its share of `whole`. */
void mt_terminal_figure(struct mt_terminal *terminal, const struct mt_tally *tally,
                        const struct mt_tally *whole);
/* Adds that, and then the blocks or, with --count, the bytes. */
void mt_terminal_figures(struct mt_terminal *terminal, const struct mt_tally *tally,
                         const struct mt_tally *whole);
/* "1.2 MiB to 40.0 MiB" for a figure that rests on a handful of samples; else NULL. */
const char *mt_terminal_range(struct mt_terminal *terminal, const struct mt_tally *tally);
/* Adds that range, if there is one, after a row's text. */
void mt_terminal_add_range(struct mt_terminal *terminal, const struct mt_tally *tally);
/* Adds "grow app.c:7 < parse < main". */
void mt_terminal_add_place(struct mt_terminal *terminal, struct mt_places *places,
                           const struct mt_place *place);

/* Adds the headings that fit over mt_terminal_figure(). */
void mt_terminal_figure_heading(struct mt_terminal *terminal, const char *title);

/* Prints the titles over two figures and a text. */
void mt_terminal_titles(struct mt_terminal *terminal, const char *first, const char *second,
                        const char *text);

/* Ends the current line, cutting it at the terminal's edge or, for prose, wrapping it there. */
void mt_terminal_end(struct mt_terminal *terminal);
void mt_terminal_wrap(struct mt_terminal *terminal);

/* Pieces of a line. They last until it ends. mt_terminal_keep() takes over a string from g_malloc(). */
const char *mt_terminal_keep(struct mt_terminal *terminal, char *text);
const char *mt_terminal_safe(struct mt_terminal *terminal, const char *untrusted);
const char *mt_terminal_bytes(struct mt_terminal *terminal, double bytes);
const char *mt_terminal_count(struct mt_terminal *terminal, double count);
const char *mt_terminal_time(struct mt_terminal *terminal, uint64_t ns);
/* " file.c:12", or "" if that is unknown. */
const char *mt_terminal_file_line(struct mt_terminal *terminal, const struct mt_frame *frame);

/* What is shown, its total, its accuracy and its caveats, then an empty line. */
void mt_terminal_heading(struct mt_terminal *terminal);

/* The columns that text takes. */
unsigned mt_terminal_width(const char *text);
