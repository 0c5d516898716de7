/* page_process.h: prepares a large page in a child process, on another core, while the summary is made.
 * The summary does not wait for the page, and outlives it if memory runs out. */
#pragma once

#include "model/runs.h"

#include <sys/types.h>

typedef int mt_page_fn(const struct mt_profile *profile, void *context, struct mt_error *err);

struct mt_page_process {
    pid_t pid;
    int go_fd;
    struct mt_page_news *news; /* shared with the child */
};

/* The child builds a profile for `query`, but passes it to `write` only once it is told to finish. */
int mt_page_process_start(struct mt_page_process *page, struct mt_runs *runs, const struct mt_query *query,
                          mt_page_fn *write, void *context, struct mt_error *err);

/* Call one of these. */
int mt_page_process_finish(struct mt_page_process *page, struct mt_error *err);
void mt_page_process_cancel(struct mt_page_process *page);
