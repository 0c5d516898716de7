/* report_checks.h: what memtrace-report can judge only once it has the profiles. */
#pragma once

#include "cli/report_options.h"

/* Returns -EINVAL, saying how to record a trace that would do, if this one lacks what is asked for. */
int mt_request_check_applies(const struct mt_request *request, const struct mt_profile *profile,
                             struct mt_error *err);

enum mt_growth {
    MT_GROWTH_ALLOWED,
    MT_GROWTH_NOISE,   /* over the limit, but sampling alone could explain it */
    MT_GROWTH_UNKNOWN, /* a run has nothing recorded */
    MT_GROWTH_BROKEN,
};

/* `verdict` gets a sentence, unless the growth is allowed. */
enum mt_growth mt_request_judge_growth(const struct mt_request *request, struct mt_error *verdict);
