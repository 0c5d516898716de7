/* match_private.h: the two halves of a matcher. Each takes the suppressions of its own dialect. */
#pragma once

#include "check/match.h"

struct mt_lsan_matcher *mt_lsan_matcher_new(const GPtrArray *suppressions);
void mt_lsan_matcher_free(struct mt_lsan_matcher *matcher);
bool mt_lsan_matcher_apply(struct mt_lsan_matcher *matcher, const struct mt_leak_stack *stack);

/* LeakSanitizer's patterns. `name` may be NULL. */
bool mt_match_pattern(const char *pattern, const char *name);

struct mt_valgrind_matcher *mt_valgrind_matcher_new(const GPtrArray *suppressions);
void mt_valgrind_matcher_free(struct mt_valgrind_matcher *matcher);
bool mt_valgrind_matcher_apply(struct mt_valgrind_matcher *matcher, const struct mt_leak_stack *stack);
