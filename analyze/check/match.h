/* match.h: tests suppressions against a stack, as the tool that each was written for would see that stack. */
#pragma once

#include "check/suppressions.h"

struct mt_leak_stack {
    enum mt_entry entry;
    enum mt_leak_kind kind;
    GPtrArray *frames;    /* const struct mt_frame: raw, innermost first */
    GHashTable *unloaded; /* borrowed: paths of the modules that were gone at the scan; or NULL */
    bool ends_early; /* for want of unwind tables. The marker is not in `frames`: no pattern may match it */
};

typedef struct mt_leak_stack mt_leak_stack;
struct mt_leak_stack mt_leak_stack_of(const struct mt_profile *profile, const struct mt_row *row,
                                      enum mt_stack_style style);
void mt_leak_stack_clear(struct mt_leak_stack *stack);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mt_leak_stack, mt_leak_stack_clear)

/* A copy of a raw stack, with the other tools' frames wherever a signal interrupted it. */
struct mt_leak_stack mt_leak_stack_for_tools(const struct mt_leak_stack *stack);

/* The other tools know neither names nor a module for such a frame. */
bool mt_leak_stack_is_unloaded(const struct mt_leak_stack *stack, const struct mt_frame *frame);

enum mt_hiding { MT_NOT_HIDDEN, MT_HIDDEN_ALONE, MT_HIDDEN_WITH_HELD };

/* Suppressions, prepared so that a stack costs about the same however many there are. It remembers frames by
 * their addresses, so it must outlive neither them nor the suppressions. */
struct mt_matcher;
struct mt_matcher *mt_matcher_new(const GPtrArray *suppressions);
void mt_matcher_free(struct mt_matcher *matcher);

/* Sets `used` in every suppression that matches. */
enum mt_hiding mt_matcher_apply(struct mt_matcher *matcher, const struct mt_leak_stack *stack);

/* What LeakSanitizer hides by default: thread-local storage, and all else that the loader allocates. */
bool mt_match_built_in(const struct mt_leak_stack *stack);
