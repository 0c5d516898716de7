/* choices.h: the error for an option that names something which the trace does not have. */
#pragma once

#include "base/error.h"

#include <glib.h>

GPtrArray *mt_choices_new(void);

/* Keeps only the first few that differ. */
void mt_choices_add(GPtrArray *choices, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* "OPTION VALUE: PROBLEM; the trace's KINDS: a, b". Returns -EINVAL. */
int mt_choices_fail(struct mt_error *err, const char *option, const char *value, const char *problem,
                    const char *kinds, const GPtrArray *choices);
