/* text_report.h: the format `text`, which is the summary or one of the views. */
#pragma once

#include "report/text/terminal.h"

mt_write_fn mt_write_text;
mt_ask_fn mt_ask_text;

/* The views. Each prints its heading, unless it fails with a usage error first. */
typedef int mt_view_fn(struct mt_terminal *terminal, struct mt_error *err);

mt_view_fn mt_view_top, mt_view_files, mt_view_lines, mt_view_tree, mt_view_butterfly, mt_view_source,
    mt_view_histogram, mt_view_timeline, mt_view_paths;
