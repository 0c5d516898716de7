#include "symbols/generated_frames.h"

/* As in "JS:*keep /srv/app.js:12:3": a kind, a mark for the compiler, the function, and where it starts. The
 * function and the file may both have spaces. */
#define V8_FUNCTION                                                              \
    "^(?:JS|Function|LazyCompile|InterpretedFunction|Script|Eval):(?:[~^+*]'?)?" \
    "(?|(.*?) (?:file://)?((?:/|[a-z]+:).*?)|(.*) (\\S*?)):(\\d{1,9})(?::\\d+)?$"

/* Returns the line. `*file` is NULL if the name has none. */
static uint32_t split(const char *name, char **function, char **file)
{
    static GRegex *v8_function;
    if (g_once_init_enter(&v8_function))
        g_once_init_leave(&v8_function, g_regex_new(V8_FUNCTION, G_REGEX_RAW, 0, NULL));
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(v8_function, name, 0, &match)) {
        *function = g_strdup(name);
        return 0;
    }
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    /* Views add up frames by name, and a file may have many of these. */
    *function = *parts[1] ? g_strdup(parts[1]) : g_strdup_printf("<anonymous:%s>", parts[3]);
    *file = *parts[2] ? g_strdup(parts[2]) : NULL;
    return (uint32_t)g_ascii_strtoull(parts[3], NULL, 10);
}

void mt_generated_frame_expect(struct mt_symbols *symbols, const char *name)
{
    g_autofree char *function = NULL, *file = NULL;
    split(name, &function, &file);
    mt_symbols_expect_named(symbols, MT_LANGUAGE_JIT, function, file);
}

const struct mt_frame *mt_generated_frame(struct mt_symbols *symbols, const char *name)
{
    g_autofree char *function = NULL, *file = NULL;
    uint32_t line = split(name, &function, &file);
    return mt_symbols_named(symbols, MT_LANGUAGE_JIT, function, file, line);
}
