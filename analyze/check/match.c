#include "check/match.h"

#include "check/daemon_threads.h"
#include "check/interpreter_leaks.h"
#include "check/match_private.h"
#include "check/tool_names.h"

struct mt_matcher {
    struct mt_lsan_matcher *lsan;
    struct mt_valgrind_matcher *valgrind;
};

struct mt_leak_stack mt_leak_stack_of(const struct mt_profile *profile, const struct mt_row *row,
                                      enum mt_stack_style style)
{
    struct mt_leak_stack stack = {row->entry, row->leak_kind, g_ptr_array_new(), NULL, false};
    const struct mt_node *nodes = profile->nodes[style];
    for (uint32_t at = row->node[style]; at; at = nodes[at].parent) {
        stack.ends_early = stack.frames->len > 0 && mt_frame_is_no_tables_marker(nodes[at].frame);
        if (!stack.ends_early)
            g_ptr_array_add(stack.frames, (void *)nodes[at].frame);
    }
    return stack;
}

void mt_leak_stack_clear(struct mt_leak_stack *stack)
{
    g_ptr_array_unref(stack->frames);
}

struct mt_leak_stack mt_leak_stack_for_tools(const struct mt_leak_stack *stack)
{
    struct mt_leak_stack theirs = *stack;
    theirs.frames = g_ptr_array_sized_new(stack->frames->len);
    for (guint i = 0, call_start = 0; i < stack->frames->len; i++) {
        const struct mt_frame *frame = stack->frames->pdata[i];
        if (frame->as_return) {
            g_ptr_array_set_size(theirs.frames, (gint)call_start);
            for (frame = frame->as_return; frame->inlined; frame++)
                g_ptr_array_add(theirs.frames, (void *)frame);
        }
        g_ptr_array_add(theirs.frames, (void *)frame);
        if (!frame->inlined)
            call_start = theirs.frames->len;
    }
    return theirs;
}

bool mt_leak_stack_is_unloaded(const struct mt_leak_stack *stack, const struct mt_frame *frame)
{
    return stack->unloaded && g_hash_table_size(stack->unloaded) && frame->module &&
           g_hash_table_contains(stack->unloaded, frame->module->identity.path);
}

struct mt_matcher *mt_matcher_new(const GPtrArray *suppressions)
{
    struct mt_matcher *matcher = g_new(struct mt_matcher, 1);
    *matcher = (struct mt_matcher){mt_lsan_matcher_new(suppressions), mt_valgrind_matcher_new(suppressions)};
    return matcher;
}

void mt_matcher_free(struct mt_matcher *matcher)
{
    mt_lsan_matcher_free(matcher->lsan);
    mt_valgrind_matcher_free(matcher->valgrind);
    g_free(matcher);
}

/* Valgrind reports what a lost block holds as part of that block, so one entry hides it all. */
static enum mt_hiding match(struct mt_matcher *matcher, const struct mt_leak_stack *stack)
{
    bool by_valgrind = mt_valgrind_matcher_apply(matcher->valgrind, stack);
    if (mt_lsan_matcher_apply(matcher->lsan, stack) || (by_valgrind && stack->kind == MT_LEAK_DIRECT))
        return MT_HIDDEN_WITH_HELD;
    return by_valgrind ? MT_HIDDEN_ALONE : MT_NOT_HIDDEN;
}

static gboolean is_interrupted(const void *frame, const void *unused G_GNUC_UNUSED)
{
    return ((const struct mt_frame *)frame)->as_return != NULL;
}

/* A suppression may have been written from either their report or ours. */
enum mt_hiding mt_matcher_apply(struct mt_matcher *matcher, const struct mt_leak_stack *stack)
{
    enum mt_hiding as_ours = match(matcher, stack);
    if (!g_ptr_array_find_with_equal_func(stack->frames, NULL, is_interrupted, NULL))
        return as_ours;
    g_auto(mt_leak_stack) theirs = mt_leak_stack_for_tools(stack);
    enum mt_hiding as_theirs = match(matcher, &theirs);
    return MAX(as_ours, as_theirs);
}

bool mt_match_built_in(const struct mt_leak_stack *stack)
{
    for (guint i = 0; i < stack->frames->len; i++) {
        const struct mt_frame *frame = stack->frames->pdata[i];
        if ((i == 0 && mt_tool_names_in_loader(frame)) || strstr(frame->label, "tls_get_addr"))
            return true;
    }
    return mt_interpreter_leaks_are_harmless(stack->frames) || mt_daemon_threads_lost(stack->frames);
}
