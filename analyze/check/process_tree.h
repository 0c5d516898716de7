/* process_tree.h: what a run's processes did to each other: who started whom, and who killed whom. */
#pragma once

#include "common/options.h"
#include "trace/trace.h"

struct mt_process_tree {
    const struct mt_trace *trace;
    struct mt_map last_images; /* by pid */
};

void mt_process_tree_init(struct mt_process_tree *processes, const struct mt_trace *trace);
void mt_process_tree_clear(struct mt_process_tree *processes);

/* Whether another process of the run sent it, or its group, a signal that is meant to end it. */
bool mt_process_tree_was_killed(const struct mt_process_tree *processes, const struct mt_image *image);

/* Whether the image that forked it outlived it and exited with status 0. */
bool mt_process_tree_parent_passed(const struct mt_process_tree *processes, const struct mt_image *image);

/* Whether a program that a test suite starts would be judged. */
bool mt_process_tree_would_judge(const char *path, const char *typed, const struct mt_config *rules);

/* For a process that has no image. */
bool mt_process_tree_was_signalled_to_end(const struct mt_process_tree *processes, int pid);
