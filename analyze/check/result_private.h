/* fates.h: sorts a run's processes into judged, only listed and in doubt, so that no pass is false. */
#pragma once

#include "check/judgement.h"
#include "trace/trace.h"

/* The image of each of the profile's processes, the caller's to g_free(). */
const struct mt_image **mt_fates_images(const struct mt_trace *trace, const struct mt_profile *profile);

void mt_fates_judge(struct mt_judgement *judgement, const struct mt_gate *gate, const struct mt_trace *trace,
                    const struct mt_image *const *images);
