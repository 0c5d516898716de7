/* html.h: the parts of the interactive report. html.c puts them into one page; the scripts in page/ read
 * them. */
#pragma once

#include "report/labels.h"

#include <jansson.h>

enum { MT_HTML_MOMENTS = 48, MT_HTML_MOST_STACKS = 250 * 1000 };

/* Needs a profile built with all metrics and heaps, histograms, and MT_HTML_MOMENTS moments. */
mt_write_fn mt_write_html;
mt_ask_fn mt_ask_html;

/* The profile and then, in a comparison, its base. */
struct mt_html_sides {
    const struct mt_profile *profiles[2];
    size_t count;
    struct mt_labels *labels;
};

/* The files of page/, as rules.mk embeds them. Each ends in a zero. */
extern const unsigned char mt_html_page[], mt_html_style[], mt_html_script[];

/* As mt_write_html(), merging small stacks until at most `max_nodes` tree nodes are left and the page's data
 * takes at most `max_bytes`, or until nothing is left to merge. */
int mt_html_write_within(const struct mt_report *report, size_t max_nodes, size_t max_bytes, FILE *out,
                         struct mt_error *err);

/* Everything but the stacks: processes, the timeline and the first view. See Facts in page/types.d.ts. */
json_t *mt_html_facts(const struct mt_report *report);

/* The parts of the command line that chose the data, quoted for a shell. See Words in page/types.d.ts. */
json_t *mt_html_words(const struct mt_report *report);

/* What a reader must know before trusting each view's figures. See Caveats in page/types.d.ts. */
json_t *mt_html_caveats(const struct mt_report *report);

/* Stacks, rows, cohorts and buckets, in the layout that page/columns.js describes. */
GByteArray *mt_html_columns(const struct mt_html_sides *sides);

/* Copies the sides with about `max_nodes` nodes in all. A stack that leaves those ends in MT_OTHER_LABEL, so
 * every frame that is kept keeps its total, in every metric and window. */
struct mt_html_sides mt_html_merge(const struct mt_html_sides *whole, size_t max_nodes);
void mt_html_merge_free(struct mt_html_sides *merged);
