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

/* CTest's name for each process. Else its program's, with its arguments if it ran with several sets of them.
 */
GPtrArray *mt_findings_title_processes(const struct mt_profile *profile);

/* `leaked` is by row, and `images` by process. */
void mt_findings_add_leaks(struct mt_check_result *result, const struct mt_check_config *config,
                           const struct mt_amount *leaked, const struct mt_image *const *images);
void mt_findings_add_over_limit(struct mt_check_result *result, const struct mt_check_config *config,
                                enum mt_metric metric, uint64_t limit_bytes);

/* causes.c */

/* Fills `failures`. `leaked` and `tests` are by row. */
void mt_causes_add_failures(struct mt_check_result *result, const struct mt_amount *leaked,
                            struct mt_finding *const *tests);

/* finding.c */

/* Appends an empty finding about leaks. */
struct mt_finding *mt_finding_add(GPtrArray *findings, const char *name, const char *program,
                                  bool is_program);

/* Takes over `stack`. A negative amount takes blocks away. */
struct mt_finding_stack *mt_finding_add_stack(struct mt_finding *finding, char *stack, bool indirect,
                                              const struct mt_amount *amount);

/* Puts the largest first, and drops the stacks that have no blocks left. */
void mt_finding_sort_all(GPtrArray *findings);
void mt_finding_free(void *finding);
