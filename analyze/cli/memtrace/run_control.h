/* run_control.h: a trace's header, mapped for writing, through which commands reach a running program. */
#pragma once

#include "base/error.h"
#include "common/format.h"

struct mt_run_control {
    int fd;
    struct mt_file_header *header;
};

/* Takes over `fd`, even if it fails. */
int mt_run_control_adopt(int fd, const char *path, struct mt_run_control *control, struct mt_error *err);

/* Fails unless `path` is the trace of a run that is still going on. */
int mt_run_control_open(const char *path, struct mt_run_control *control, struct mt_error *err);
void mt_run_control_close(struct mt_run_control *control);

/* Whether any process but this one holds the run open. */
bool mt_run_control_is_running(const struct mt_run_control *control);

/* Appends the records from `start` to `end` as a NOTE packet. */
int mt_run_control_note(const struct mt_run_control *control, const uint8_t *start, const uint8_t *end);

/* Makes every recording thread look at the header and the clock before its next event. */
void mt_run_control_announce(const struct mt_run_control *control);
