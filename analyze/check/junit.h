/* junit.h: a judgement as JUnit XML: a case for each test, each broken limit and each doubt. */
#pragma once

#include "check/judgement.h"

/* `command_fault` says, printably, how the command itself failed. Either it or `judgement` may be NULL. */
void mt_junit_write(const struct mt_judgement *judgement, const char *command_fault, FILE *out);
