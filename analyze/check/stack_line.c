#include "check/stack_line.h"

#include "base/text.h"
#include "check/match.h"

enum { MOST_FRAMES = 8 };

static bool is_framework(const struct mt_frame *frame)
{
    static const char *const modules[] = {"libcunit.so", "libcmocka.so", "libgtest.so"};
    static const char *const functions[] = {
        "testing::", "void testing::", "bool testing::", "run_single_test", "cmocka_run_one_test"};
    for (size_t i = 0; i < G_N_ELEMENTS(modules) && frame->module; i++)
        if (g_str_has_prefix(frame->module->name, modules[i]))
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        if (g_str_has_prefix(frame->label, functions[i]))
            return true;
    return false;
}

/* Drops the test framework's outer frames and their callers. Its inner frames stay: a mock
 * may allocate. */
guint mt_stack_line_own_frames(const GPtrArray *frames)
{
    guint at = frames->len;
    while (at > 0 && !is_framework(frames->pdata[at - 1]))
        at--;
    while (at > 0 && is_framework(frames->pdata[at - 1]))
        at--;
    return at > 0 ? at : frames->len;
}

static void append_frame(GString *line, const struct mt_frame *frame)
{
    g_string_append_printf(line, "%s%s", line->len ? " < " : "", frame->label);
    if (frame->file && frame->line) {
        const char *slash = strrchr(frame->file, '/');
        g_string_append_printf(line, " %s:%u", slash ? slash + 1 : frame->file, frame->line);
    }
}

char *mt_stack_line(const struct mt_profile *profile, const struct mt_row *row)
{
    g_auto(mt_leak_stack) stack = mt_leak_stack_of(profile, row, MT_STACKS_SIMPLIFIED);
    guint count = mt_stack_line_own_frames(stack.frames);
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        if (count > MOST_FRAMES && i == MOST_FRAMES - 2) {
            g_string_append(line, " < …");
            i = count - 1;
        }
        append_frame(line, stack.frames->pdata[i]);
    }
    return mt_text_printable(line->str);
}
