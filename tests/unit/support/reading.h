/* reading.h: opens bytes as a trace and asks it questions, for tests of the reader and the model. */
#pragma once

#include "model/analysis.h"
#include "trace_builder.h"

struct reading {
    int fd, rc;
    char path[32];
    struct mt_symbols *symbols;
    struct mt_runs *runs;
    struct mt_profile *profile;
    struct mt_error error;
};

void reading_open(struct reading *reading, const void *data, size_t bytes);
void reading_open_built(struct reading *reading, struct builder *builder); /* which it frees */
void reading_close(struct reading *reading);

/* Replaces the reading's profile. Returns NULL after an error. */
const struct mt_profile *reading_query(struct reading *reading, const struct mt_query *query);

/* The sum of the rows of the query's heap whose stack is this one, or of all of them if it is NULL. */
struct mt_amount profile_sum(const struct mt_profile *profile, enum mt_metric metric,
                             enum mt_stack_style style, const char *stack);
bool profile_warns(const struct mt_profile *profile, const char *words);

/* Aborts unless the profile holds together, whatever bytes it came from. */
void profile_check(const struct mt_profile *profile);
