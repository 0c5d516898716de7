/* run_flags.h: turns flags such as `--max-size 32M` into the text of MEMTRACE_OPTS. */
#pragma once

#include "cli/flags.h"
#include "common/options.h"

/* A flag for each row of mt_options[]. Their request is a `GString *` of options, or a struct that starts
 * with one. */
struct mt_flag_set mt_run_flag_set(void);

/* The inherited MEMTRACE_OPTS. What is added later wins over it. */
GString *mt_run_flags_new(void);

/* Adds an item, escaping its commas. */
void mt_run_flags_add(GString *options, const char *key, const char *value);

/* Adds an item only if the tracer would take it. */
bool mt_run_flags_try(GString *options, const char *key, const char *value);

/* What the tracer will make of `options`, the caller's to g_free(). Complaints are left to the tracer. */
struct mt_config *mt_run_flags_read(const char *options);
