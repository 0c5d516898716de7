/* findings.h: sums rows by the test to blame, and by the process that broke a limit. */
#pragma once

#include "check/judgement.h"
#include "trace/trace.h"

/* `leaked` is by row, and `images` by process. */
void mt_findings_blame(struct mt_judgement *judgement, const struct mt_gate *gate,
                       const struct mt_amount *leaked, const struct mt_image *const *images);
void mt_findings_weigh(struct mt_judgement *judgement, enum mt_metric metric, uint64_t limit_bytes);
void mt_finding_free(void *finding);
