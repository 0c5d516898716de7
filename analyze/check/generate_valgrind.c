/* generate_valgrind.c: an entry lists a leak's frames out to its test, so it hides that leak in that test
 * alone. What differs between machines or builds is left open. */
#include "check/generate_private.h"

#include "check/stack_line.h"
#include "check/tool_names.h"
#include "symbols/interpreted.h"
#include "symbols/symbol_names.h"

/* The calls that Valgrind records by default, and the lines that it accepts less the allocator's. */
enum { MOST_CALLS = 12, MOST_FRAMES = 498 };

static bool is_in_c_runtime(const struct mt_frame *frame)
{
    return mt_tool_names_in_libc(frame) || mt_tool_names_in_loader(frame);
}

static void append_gap(GString *entry)
{
    if (!g_str_has_suffix(entry->str, "   ...\n"))
        g_string_append(entry, "   ...\n");
}

static void append_object(GString *entry, const struct mt_module *module)
{
    g_autofree char *path = mt_tool_names_valgrind_object(module);
    g_autofree char *name = g_path_get_basename(path);
    char *version = strstr(name, ".so.");
    if (version)
        version[strlen(".so")] = '\0';
    g_autofree char *glob = mt_generate_glob(name, "");
    g_string_append_printf(entry, "   obj:*/%s%s\n", glob, version ? "*" : "");
}

static void append_function(GString *entry, const struct mt_frame *frame, char *name)
{
    char *open_end = mt_symbol_names_is_rust(name) && g_str_has_prefix(name, "_ZN")
                         ? g_strrstr(name, "17h") + strlen("17h")
                         : strchr(name, '@');
    if (open_end)
        *open_end = '\0';
    /* The name of an inlined template is exact only as the compiler spelled it. */
    bool is_open = open_end || (frame->inlined && !frame->source_name && strchr(frame->label, '<'));
    g_autofree char *glob = mt_generate_glob(frame->described_apart ? "" : name, "");
    g_string_append_printf(entry, "   fun:%s%s\n", glob, is_open || frame->described_apart ? "*" : "");
}

static void append_frame(GString *entry, const struct mt_leak_stack *stack, const struct mt_frame *frame)
{
    if (mt_frame_is_interpreted(frame)) /* Valgrind does not see it */
        return;
    g_autofree char *name = mt_tool_names_valgrind_function(frame);
    if (!frame->module || mt_leak_stack_is_unloaded(stack, frame))
        g_string_append(entry, frame->inlined ? "" : "   obj:" MT_VALGRIND_UNKNOWN "\n");
    else if (frame->in_clang_dwarf5)
        append_gap(entry);
    else if (name)
        append_function(entry, frame, name);
    else
        append_object(entry, frame->module);
}

/* What lies inside libc depends on its version and its debug file. The call into it does not. */
static void append_runtime_call(GString *entry, const struct mt_leak_stack *stack,
                                const struct mt_frame *call)
{
    append_gap(entry);
    if (call->exported)
        append_frame(entry, stack, call);
    else
        append_object(entry, call->module);
}

/* How many frames belong to the leak: not its test's callers, nor what runs before main or a thread. */
static guint own_frames(const GPtrArray *frames)
{
    guint count = mt_stack_line_own_frames(frames);
    for (guint i = 0; i < count; i++) {
        const struct mt_frame *frame = frames->pdata[i];
        if (g_str_equal(frame->label, "main") || g_str_has_prefix(frame->label, "__libc_start_"))
            count = i + 1;
        else if (i > 0 && g_str_equal(frame->label, "[cut]"))
            count = i;
    }
    guint own = count;
    while (own > 0 && is_in_c_runtime(frames->pdata[own - 1]))
        own--;
    return own ? own : count;
}

/* An entry that starts with "..." is for an allocator that may add two calls to the stack. */
static guint recorded_frames(const GPtrArray *frames, guint first, const char *allocator_lines)
{
    guint count = first, calls = g_str_has_prefix(allocator_lines, "...") ? 2 : 1;
    for (; count < MIN(frames->len, MOST_FRAMES) && calls < MOST_CALLS; count++)
        calls += !((const struct mt_frame *)frames->pdata[count])->inlined;
    return count;
}

char *mt_generate_valgrind_entry(const struct mt_leak_stack *raw_stack, const char *test)
{
    g_auto(mt_leak_stack) stack = mt_leak_stack_for_tools(raw_stack);
    const GPtrArray *frames = stack.frames;
    const char *symbol;
    guint first = mt_tool_names_linked_new(frames, &symbol);
    g_autofree char *allocator = first ? g_strconcat("fun:_Zn?", symbol + strlen("_Znw"), NULL)
                                       : g_strdup(mt_tool_names_valgrind_entry(raw_stack->entry).lines);
    GString *entry = g_string_new(NULL);
    g_string_printf(entry, "{\n   leak in %s\n   Memcheck:Leak\n   match-leak-kinds: %s\n   %s\n", test,
                    raw_stack->kind == MT_LEAK_DIRECT ? "definite" : "indirect", allocator);
    guint count = MIN(own_frames(frames), recorded_frames(frames, first, allocator));
    for (guint i = first; i < count; i++) {
        guint end = i;
        while (end < count && is_in_c_runtime(frames->pdata[end]))
            end++;
        /* With no caller in sight, libc's own frames are all that tells this leak from others. */
        if (end > i && end < count) {
            append_runtime_call(entry, raw_stack, frames->pdata[end - 1]);
            i = end;
        }
        append_frame(entry, raw_stack, frames->pdata[i]);
    }
    return g_string_free(g_string_append(entry, "}\n"), FALSE);
}
