/* views.h: the text views. Each prints its heading, unless it fails with a usage error first. */
#pragma once

#include "report/page.h"

typedef int mt_view_fn(struct mt_page *page, struct mt_error *err);

mt_view_fn mt_view_top, mt_view_files, mt_view_tree, mt_view_butterfly, mt_view_source, mt_view_histogram,
    mt_view_timeline;
