/* sparing.h: takes out the leaks that are suppressed, and those that a block holds which is suppressed in
 * LeakSanitizer's way. */
#pragma once

#include "check/judgement.h"
#include "trace/trace.h"

/* Returns what is left of each row's leaks, the caller's to g_free(). `images` is by process. */
struct mt_amount *mt_sparing_apply(struct mt_judgement *judgement, const struct mt_gate *gate,
                                   const struct mt_image *const *images);
