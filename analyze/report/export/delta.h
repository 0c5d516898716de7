/* delta.h: a comparison as one profile, for formats that can hold negative figures. Its rows are the changes
 * in the report's metric, all in one process, and its frames have names but neither lines nor addresses. */
#pragma once

#include "report/call_tree.h"

typedef struct mt_delta {
    struct mt_profile profile;
    struct mt_call_tree *tree;
    struct mt_frame *frames;
} mt_delta;

struct mt_delta *mt_delta_new(const struct mt_report *report);
void mt_delta_free(struct mt_delta *delta);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mt_delta, mt_delta_free)
