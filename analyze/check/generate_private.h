/* generate_private.h: what the two dialects of generated suppressions share. Results are the caller's. */
#pragma once

#include "check/match.h"

/* What a line cannot carry becomes a wildcard: both dialects lack escapes. `specials` do too. */
char *mt_generate_glob(const char *name, const char *specials);

/* generate_lsan.c */

/* What the run shows about each function: through how many stacks it allocated, and whether they leaked. */
GHashTable *mt_generate_lsan_survey(const struct mt_profile *profile);

/* The line for a leak's simplified stack, perhaps after a comment. */
char *mt_generate_lsan_entry(GHashTable *survey, const struct mt_leak_stack *stack);

/* generate_valgrind.c */

char *mt_generate_valgrind_entry(const struct mt_leak_stack *raw_stack, const char *test);
