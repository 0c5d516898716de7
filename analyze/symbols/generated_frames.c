#include "symbols/generated_frames.h"

/* As in "JS:*keep /srv/app.js:12:3": a kind, a mark for the compiler, the function, and where it starts. The
 * function and the file may both have spaces. */
#define V8_FUNCTION                                                              \
    "^(?:JS|Function|LazyCompile|InterpretedFunction|Script|Eval):(?:[~^+*]'?)?" \
    "(?|(.*?) (?:file://)?((?:/|[a-z]+:).*?)|(.*) (\\S*?)):(\\d{1,9})(?::\\d+)?$"

#define ENGINE_MODULES "/(node|nodejs|java|lib(node|uv|jvm|java|jli|jimage|nio|verify)\\.so[.\\d]*)$"
#define ENGINE_FUNCTIONS                                                             \
    "^((Builtin|BytecodeHandler|Stub|Handler):|(java|javax|jdk|sun)\\.[\\w.$]+\\.)|" \
    "\\$\\$Lambda\\b"

static const GRegex *compiled(GRegex **regex, const char *pattern)
{
    if (g_once_init_enter(regex))
        g_once_init_leave(regex, g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
    return *regex;
}

/* Returns the line. `*file` is NULL if the name has none. */
static uint32_t split(const char *name, char **function, char **file)
{
    static GRegex *v8_function;
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(compiled(&v8_function, V8_FUNCTION), name, 0, &match)) {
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

bool mt_frame_is_in_engine(const struct mt_frame *frame)
{
    static GRegex *modules, *functions;
    if (frame->module)
        return g_regex_match(compiled(&modules, ENGINE_MODULES), frame->module->identity.path, 0, NULL);
    return frame->language == MT_LANGUAGE_JIT && frame->function &&
           ((frame->file && g_str_has_prefix(frame->file, "node:")) ||
            g_regex_match(compiled(&functions, ENGINE_FUNCTIONS), frame->function, 0, NULL));
}
