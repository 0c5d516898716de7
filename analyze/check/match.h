/* match.h: tests a suppression against a stack, as the tool that it was written for would see that stack. */
#pragma once

#include "check/suppressions.h"

struct mt_leak_stack {
    enum mt_entry entry;
    enum mt_leak_kind kind;
    GPtrArray *frames; /* const struct mt_frame: raw, innermost first */
};

typedef struct mt_leak_stack mt_leak_stack;
struct mt_leak_stack mt_leak_stack_of(const struct mt_profile *profile, const struct mt_row *row,
                                      enum mt_stack_style style);
void mt_leak_stack_clear(struct mt_leak_stack *stack);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mt_leak_stack, mt_leak_stack_clear)

bool mt_match_suppression(const struct mt_suppression *suppression, const struct mt_leak_stack *stack);

/* What LeakSanitizer hides by default: thread-local storage, and all else that the loader allocates. */
bool mt_match_built_in(const struct mt_leak_stack *stack);

/* LeakSanitizer's patterns. `name` may be NULL. */
bool mt_match_pattern(const char *pattern, const char *name);

/* The mangled name of an entry point. */
const char *mt_match_entry_symbol(enum mt_entry entry);

/* A glob for Valgrind's name for a frame, the caller's to g_free(); NULL if it has none. */
char *mt_match_valgrind_glob(const struct mt_frame *frame);
