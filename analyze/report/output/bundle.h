/* bundle.h: one flat folder with every flamegraph, icicle and list of stacks for which a profile has data. */
#pragma once

#include "report/report.h"

/* Needs a profile built with all metrics. */
int mt_bundle_write(const struct mt_report *report, const char *folder, struct mt_error *err);
