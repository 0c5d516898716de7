/* process_tree.h: what a run's processes did to each other: who started whom, and who killed whom. */
#pragma once

#include "common/options.h"
#include "trace/trace.h"

struct mt_kin {
    const struct mt_trace *trace;
    struct mt_map last_images; /* by pid */
    struct mt_map last_joined; /* the same, of images that an exec began */
};

void mt_kin_init(struct mt_kin *kin, const struct mt_trace *trace);
void mt_kin_clear(struct mt_kin *kin);

/* Whether another process of the run sent it, or its group, a signal that is meant to end it. */
bool mt_kin_was_killed(const struct mt_kin *kin, const struct mt_image *image);

/* Whether the image that forked it outlived it and exited with status 0. */
bool mt_kin_parent_passed(const struct mt_kin *kin, const struct mt_image *image);

/* Visits the path of each program that was started and never joined the trace. */
void mt_kin_each_stranger(const struct mt_kin *kin, void (*visit)(const char *path, void *context),
                          void *context);

/* Whether a program that a test suite starts would be judged. */
bool mt_kin_deserves_judging(const char *path, const struct mt_config *rules);
