/* result_private.h: the steps by which result.c judges a run, in their order. */
#pragma once

#include "check/result.h"

/* process_status.c */

/* The image of each of the profile's processes, the caller's to g_free(). */
const struct mt_image **mt_check_images(const struct mt_trace *trace, const struct mt_profile *profile);

void mt_check_process_status(struct mt_check_result *result, const struct mt_check_config *config,
                             const struct mt_trace *trace, const struct mt_image *const *images);

/* apply_suppressions.c */

/* Returns what is left of each row's leaks, the caller's to g_free(). `images` is by process. */
struct mt_amount *mt_check_apply_suppressions(struct mt_check_result *result,
                                              const struct mt_check_config *config,
                                              const struct mt_image *const *images);

/* findings.c */

/* `leaked` is by row, and `images` by process. */
void mt_findings_add_leaks(struct mt_check_result *result, const struct mt_check_config *config,
                           const struct mt_amount *leaked, const struct mt_image *const *images);
void mt_findings_add_over_limit(struct mt_check_result *result, enum mt_metric metric, uint64_t limit_bytes);
void mt_finding_free(void *finding);
