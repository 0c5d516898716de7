/* match_lsan.c: a pattern of LeakSanitizer's matches a stack if it matches any name of any frame. */
#include "check/match_private.h"

#include "base/map.h"
#include "check/pattern_index.h"
#include "check/tool_names.h"

enum answer { UNTRIED, NO_MATCH, MATCH };

struct mt_lsan_matcher {
    GPtrArray *suppressions;
    struct mt_pattern_index *index;
    struct mt_map by_frame; /* to enum answer */
    enum answer by_entry[MT_ENTRY_COUNT], for_unloaded;
};

bool mt_match_pattern(const char *pattern, const char *name)
{
    if (!name || !*name)
        return false;
    bool anchored = *pattern == '^', after_star = false;
    for (pattern += anchored; *pattern && *pattern != '$';) {
        size_t length = strcspn(pattern, "*$");
        after_star = length == 0;
        if (length > 0) {
            const char *found = memmem(name, strlen(name), pattern, length);
            if (!found || (anchored && found != name))
                return false;
            name = found + length;
        }
        pattern += MAX(length, 1);
        anchored = false;
    }
    return !*pattern || !*name || after_star;
}

struct mt_lsan_matcher *mt_lsan_matcher_new(const GPtrArray *suppressions)
{
    struct mt_lsan_matcher *matcher = g_new0(struct mt_lsan_matcher, 1);
    matcher->suppressions = g_ptr_array_new();
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < suppressions->len; i++) {
        struct mt_suppression *suppression = suppressions->pdata[i];
        if (suppression->dialect != MT_DIALECT_LSAN)
            continue;
        g_ptr_array_add(matcher->suppressions, suppression);
        g_ptr_array_add(patterns, g_strndup(suppression->text, strcspn(suppression->text, "$")));
    }
    matcher->index = mt_pattern_index_new(patterns, "^*");
    return matcher;
}

void mt_lsan_matcher_free(struct mt_lsan_matcher *matcher)
{
    g_ptr_array_unref(matcher->suppressions);
    mt_pattern_index_free(matcher->index);
    mt_map_clear(&matcher->by_frame);
    g_free(matcher);
}

static enum answer try_name(struct mt_lsan_matcher *matcher, const char *name)
{
    enum answer answer = NO_MATCH;
    const GArray *candidates = mt_pattern_index_candidates(matcher->index, name);
    for (guint i = 0; i < candidates->len; i++) {
        struct mt_suppression *suppression =
            matcher->suppressions->pdata[g_array_index(candidates, guint, i)];
        if ((answer == NO_MATCH || !suppression->used) && mt_match_pattern(suppression->text, name)) {
            suppression->used = true;
            answer = MATCH;
        }
    }
    return answer;
}

/* Frees the names. */
static enum answer try_names(struct mt_lsan_matcher *matcher, GPtrArray *names)
{
    enum answer answer = NO_MATCH;
    for (guint i = 0; i < names->len; i++)
        if (try_name(matcher, names->pdata[i]) == MATCH)
            answer = MATCH;
    g_ptr_array_unref(names);
    return answer;
}

bool mt_lsan_matcher_apply(struct mt_lsan_matcher *matcher, const struct mt_leak_stack *stack)
{
    if (matcher->suppressions->len == 0)
        return false;
    if (!matcher->by_entry[stack->entry])
        matcher->by_entry[stack->entry] = try_names(matcher, mt_tool_names_lsan_entry(stack->entry));
    bool matches = matcher->by_entry[stack->entry] == MATCH;
    for (guint i = 0; i < stack->frames->len; i++) {
        const struct mt_frame *frame = stack->frames->pdata[i];
        uint64_t *answer = mt_map_claim(&matcher->by_frame, (uintptr_t)frame);
        if (!*answer)
            *answer = try_names(matcher, mt_tool_names_lsan(frame));
        bool is_unloaded = mt_leak_stack_is_unloaded(stack, frame);
        if (is_unloaded && !matcher->for_unloaded)
            matcher->for_unloaded = try_name(matcher, MT_LSAN_UNKNOWN_MODULE);
        matches |= *answer == MATCH || (is_unloaded && matcher->for_unloaded == MATCH);
    }
    return matches;
}
