/* summary.h: the summary, and the parts that its files share. */
#pragma once

#include "report/text/terminal.h"

/* Needs a profile built with mt_ask_text(). */
mt_write_fn mt_write_summary;

/* The table of the largest places where `report`'s metric was allocated, after an empty line and the
 * caption, which may be NULL. Returns the name of a function worth a closer look, for g_free(); or NULL. */
char *mt_summary_places(FILE *out, const struct mt_report *report, unsigned limit, const char *caption);

/* The lines that split RSS, at the peak or the chosen moment and then at the end, and the line that draws the
 * heap over time, where there is data for them. */
void mt_summary_rss(struct mt_terminal *terminal, bool shows_peak);
void mt_summary_curve(struct mt_terminal *terminal);

/* For a sampled heap, the size below which a leak may have no sample. */
void mt_summary_blind_spot(struct mt_terminal *terminal);

/* Advice about memory that lies outside the malloc heap. */
void mt_summary_rss_advice(struct mt_terminal *terminal);

/* The table of places whose retained bytes keep growing, if there are any. Needs a profile with moments. */
void mt_summary_suspects(struct mt_terminal *terminal);

/* The table of the largest roots, after an empty line, if a snapshot's holders were read. */
void mt_summary_holders(FILE *out, const struct mt_report *report);

/* The line that splits a suspect's blocks into lost and held, if the snapshot has any of them. */
void mt_summary_suspect_holders(struct mt_terminal *terminal, struct mt_places *places,
                                const struct mt_place *place, int indent);

/* The line that splits RSS at a snapshot, and the line that says what would reduce it, if that matters. */
void mt_summary_pages(struct mt_terminal *terminal);
void mt_summary_pages_advice(struct mt_terminal *terminal);

/* For the heap `all`: how much of a metric each heap has. */
void mt_summary_parts(struct mt_terminal *terminal, enum mt_metric metric);
