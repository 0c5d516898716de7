/* growth.h: the verdict of --max-growth. */
#pragma once

#include "cli/report/request.h"

enum mt_growth {
    MT_GROWTH_ALLOWED,
    MT_GROWTH_DOUBTFUL, /* sampling alone could explain it, or there was nothing to compare */
    MT_GROWTH_UNKNOWN,  /* a run has nothing recorded */
    MT_GROWTH_BROKEN,
};

/* `verdict` gets a sentence, unless the growth is allowed. */
enum mt_growth mt_growth_judge(const struct mt_report_request *request, struct mt_error *verdict);
