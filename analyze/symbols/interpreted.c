#include "symbols/interpreted.h"

#include <glib.h>

static bool matches(GRegex **regex, const char *pattern, const char *text)
{
    if (g_once_init_enter(regex))
        g_once_init_leave(regex, g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
    return text && g_regex_match(*regex, text, 0, NULL);
}

/* A program that has the interpreter linked in keeps its own functions, and any that cannot be told apart. */
static bool is_interpreters_code(const struct mt_frame *frame, const char *name)
{
    static GRegex *whole_module, *function, *source;
    const char *slash = strrchr(frame->module->identity.path, '/');
    return matches(&whole_module, "^/(lib)?(python|ruby)[-.\\d]*[dt]*(\\.so[.\\d]*)?$", slash) ||
           matches(&function, "^(_?Py[A-Z_]|rb_|ruby_|vm_)", name) ||
           matches(&source, "(^|/)(Objects|Python|Modules|Parser|Include)/", frame->file);
}

bool mt_frame_is_machinery(const struct mt_frame *frame, const char *short_name)
{
    static GRegex *importer, *loader;
    if (frame->language == MT_LANGUAGE_RUBY)
        return matches(&loader, "/(rubygems/core_ext/kernel_require|bundled_gems)\\.rb>?$", frame->file);
    if (frame->language == MT_LANGUAGE_PYTHON)
        return matches(&importer, "^<frozen (importlib\\._bootstrap|zipimport)", frame->file);
    return frame->module && frame->module->has_frames && is_interpreters_code(frame, short_name);
}

/* Ruby's markers, and its methods [] and []=, start alike. */
bool mt_frame_is_class(const struct mt_frame *frame)
{
    const char *name = frame && frame->language == MT_LANGUAGE_RUBY && !frame->file ? frame->function : NULL;
    return name && name[0] == '[' && name[1] != ']' && strcmp(name, "[during GC]") != 0 &&
           strcmp(name, "[without the GVL]") != 0;
}

bool mt_frame_is_in_engine(const struct mt_frame *frame)
{
    static GRegex *module, *function;
    if (frame->module)
        return matches(&module,
                       "/(node|nodejs|java|lib(node|uv|jvm|java|jli|jimage|nio|verify)\\.so[.\\d]*)$",
                       frame->module->identity.path);
    return frame->language == MT_LANGUAGE_JIT && frame->function &&
           ((frame->file && g_str_has_prefix(frame->file, "node:")) ||
            matches(&function,
                    "^((Builtin|BytecodeHandler|Stub|Handler):|(java|javax|jdk|sun)\\.[\\w.$]+\\.)|"
                    "\\$\\$Lambda\\b",
                    frame->function));
}

bool mt_frame_is_launcher(const struct mt_frame *frame)
{
    static GRegex *program;
    return frame && frame->module &&
           matches(&program, "/(python|ruby)[.\\d]*t?$", frame->module->identity.path);
}

bool mt_frame_has_callers_line(const struct mt_frame *frame, const struct mt_frame *caller)
{
    return frame->language == MT_LANGUAGE_RUBY && caller && frame->line == caller->line &&
           g_strcmp0(frame->file, caller->file) == 0 && !strchr(frame->function, ' ');
}

bool mt_frame_is_users_own(const struct mt_frame *frame)
{
    static GRegex *installed;
    if (frame->language == MT_LANGUAGE_JIT)
        return frame->file && !mt_frame_is_in_engine(frame) && !strstr(frame->file, "/node_modules/");
    return frame->file && !matches(&installed,
                                   "^<(?!stdin>)|^\\(eval|/gems/[^/]+-[\\da-f][^/]*/|/lib(64)?/"
                                   "([-\\w]+-linux-gnu/)?ruby/|/rubygems-integration/|"
                                   "/(site|dist)-packages/|/lib(64)?/python\\d\\.\\d+t?/|"
                                   "/lib(64)?/python\\d+t?\\.zip/|/bin/[^./]+[.\\d]*$",
                                   frame->file);
}

const char *mt_path_end(const char *path, int parts)
{
    const char *at = path + strlen(path);
    while (at > path && (at[-1] != '/' || --parts > 0))
        at--;
    return at;
}

char *mt_frame_label_with_file(const struct mt_frame *frame)
{
    return g_strdup_printf("%s (%s)", frame->function, mt_path_end(frame->file, 2));
}
