/* result_private.h: the steps by which result.c judges a run, in their order. */
#pragma once

#include "check/result.h"

/* process_status.c */

/* The image of each of the profile's processes, the caller's to g_free(). */
const struct mt_image **mt_fates_images(const struct mt_trace *trace, const struct mt_profile *profile);

void mt_fates_judge(struct mt_judgement *judgement, const struct mt_gate *gate, const struct mt_trace *trace,
                    const struct mt_image *const *images);

/* apply_suppressions.c */

/* Returns what is left of each row's leaks, the caller's to g_free(). `images` is by process. */
struct mt_amount *mt_sparing_apply(struct mt_judgement *judgement, const struct mt_gate *gate,
                                   const struct mt_image *const *images);

/* findings.c */

/* `leaked` is by row, and `images` by process. */
void mt_findings_blame(struct mt_judgement *judgement, const struct mt_gate *gate,
                       const struct mt_amount *leaked, const struct mt_image *const *images);
void mt_findings_weigh(struct mt_judgement *judgement, enum mt_metric metric, uint64_t limit_bytes);
void mt_finding_free(void *finding);
