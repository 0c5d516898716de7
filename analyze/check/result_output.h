/* result_output.h: the forms in which the result of a check is written. */
#pragma once

#include "check/result.h"

#include <stdio.h>

/* Prints nothing for a pass about which there is nothing to say. Returns whether all stacks were shown. */
bool mt_verdict_print(const struct mt_check_result *result, const struct mt_check_config *config, FILE *out);

/* "2 processes judged, 0 leaks suppressed", the caller's to g_free(). */
char *mt_verdict_tally(const struct mt_check_result *result);

/* "48 B leaked in 1 block", or how a limit was broken. The caller's to g_free(), like the next. */
char *mt_verdict_headline(const struct mt_finding *finding);

/* Indented text for each of the first `most` stacks, and a line for the rest. */
char *mt_verdict_stacks(const struct mt_finding *finding, unsigned most);

/* `command_fault` says, printably, how the command itself failed. Either it or `result` may be NULL. */
void mt_junit_write(const struct mt_check_result *result, const char *command_fault, FILE *out);

/* Notes in the trace what a report cannot work out from it: tests' names, and the suppressed leaks. */
int mt_check_result_embed(const struct mt_check_result *result, struct mt_runs *runs, struct mt_error *err);

void mt_generate_suppressions(const struct mt_check_result *result, enum mt_dialect dialect, FILE *out);
