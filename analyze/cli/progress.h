/* progress.h: a progress bar on stderr, for reads that take long enough to notice. */
#pragma once

#include "profile/query.h"

struct mt_progress {
    int64_t next_us;
    unsigned bar_width;
    bool drawn;
};

/* Makes the query report to `progress`, if stderr is a terminal. */
void mt_progress_attach(struct mt_progress *progress, struct mt_query *query);
