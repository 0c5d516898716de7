#include "base/choices.h"

#include "base/text.h"

#include <errno.h>

enum { MOST_SHOWN = 12 };

GPtrArray *mt_choices_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

void mt_choices_add(GPtrArray *choices, const char *format, ...)
{
    if (choices->len > MOST_SHOWN)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *choice = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(choices, choice, g_str_equal, NULL))
        g_ptr_array_add(choices, g_steal_pointer(&choice));
}

int mt_choices_fail(struct mt_error *err, const char *option, const char *value, const char *problem,
                    const char *kinds, const GPtrArray *choices)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, choices->len ? "%s %s: %s; the trace's %s: " : "%s %s: %s; the trace has no %s",
                    option, value, problem, kinds);
    for (guint i = 0; i < choices->len; i++)
        g_string_append_printf(line, "%s%s", i ? ", " : "",
                               i < MOST_SHOWN ? (const char *)g_ptr_array_index(choices, i) : "and more");
    g_autofree char *message = mt_text_printable(line->str);
    return mt_fail(err, -EINVAL, "%s", message);
}
