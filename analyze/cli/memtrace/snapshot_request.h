/* snapshot_request.h: asks one running process for a snapshot, and waits until it is in the trace. */
#pragma once

#include "cli/memtrace/run_control.h"
#include "trace/trace.h"

/* Waits for any other `memtrace snapshot` of the run. The turn ends when the control is closed. */
void mt_snapshot_request_take_turn(const struct mt_run_control *control);

/* Returns -ESRCH if the process ended first. */
int mt_snapshot_request(const struct mt_run_control *control, const struct mt_trace *trace,
                        const struct mt_image *image, const char *name, struct mt_error *err);
