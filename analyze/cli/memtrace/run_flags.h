/* run_flags.h: turns flags such as `--max-size 32M` into the text of MEMTRACE_OPTS. */
#pragma once

#include "base/error.h"
#include "common/options.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* The inherited MEMTRACE_OPTS. What is added later wins over it. */
GString *mt_run_flags_new(void);

/* Adds an item, escaping its commas. */
void mt_run_flags_add(GString *options, const char *key, const char *value);

/* Adds an item only if the tracer would take it. */
bool mt_run_flags_try(GString *options, const char *key, const char *value);

/* Whether a flag is next. If instead `--` is, this steps over it. */
bool mt_run_flags_remain(char ***words);

/* Checks the flag at `*words`, adds it, and steps over it and its value. */
int mt_run_flags_take(GString *options, char ***words, struct mt_error *err);

/* What the tracer will make of `options`, the caller's to g_free(). Complaints are left to the tracer. */
struct mt_config *mt_run_flags_read(const char *options);

void mt_run_flags_print(FILE *out);
