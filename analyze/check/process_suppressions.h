/* process_suppressions.h: the suppressions that hold for each process: those that the check was given, and
 * those that the process itself would have given LeakSanitizer. */
#pragma once

#include "check/match.h"
#include "check/result.h"

/* Adds a doubt for each that cannot be read, and a note for options that are ignored. `images` is by
 * process. */
struct mt_process_suppressions *mt_process_suppressions_new(struct mt_check_result *result,
                                                            const struct mt_check_config *config,
                                                            const struct mt_image *const *images);

enum mt_hiding mt_process_suppressions_apply(struct mt_process_suppressions *suppressions, size_t process,
                                             const struct mt_leak_stack *stack);

/* Settles which of the check's own were used, and frees it. */
void mt_process_suppressions_finish(struct mt_process_suppressions *suppressions);
