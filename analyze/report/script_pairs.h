/* script_pairs.h: names interpreted functions alike in two runs, whose folders may differ, without adding up
 * the namesakes in different files. */
#pragma once

#include "profile/profile.h"

struct mt_script_pairs;

/* The profiles must outlive the result. */
struct mt_script_pairs *mt_script_pairs_new(const struct mt_profile *now, const struct mt_profile *base);
void mt_script_pairs_free(struct mt_script_pairs *pairs);

/* For g_free(): "load (a/util.py)". The user's named function is just "load", and so may move to another
 * file, unless a run has several. */
char *mt_script_pairs_label(const struct mt_script_pairs *pairs, const struct mt_frame *frame);
