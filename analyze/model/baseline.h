/* baseline.h: a JSON report, read back as the base of a comparison. It has one metric of one heap. */
#pragma once

#include "profile/query.h"

/* By its contents, or for being a pipe, which no trace can be. */
bool mt_baseline_is_json(const char *path);

struct mt_baseline_request {
    const struct mt_profile *now; /* what it is compared with */
    const struct mt_query *query;
    enum mt_metric metric;
    const char *metric_name;
};

/* The profile is for mt_profile_free(). Returns -EINVAL if the report is about something else. */
int mt_baseline_read(const char *path, struct mt_symbols *symbols, const struct mt_baseline_request *request,
                     struct mt_profile **out, struct mt_error *err);
