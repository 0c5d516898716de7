/* ruby.c: recognizes Ruby and its version. */
#include "tracer/interpreters/ruby.h"

#include "common/line.h"
#include "tracer/libc/exports.h"
#include "tracer/state/after_fork.h"

struct mt_ruby_runtime mt_ruby_runtime;

MT_KEPT_AFTER_FORK(mt_ruby_runtime);

static bool is_tested(unsigned version)
{
    return (version >= 31 && version <= 34) || version == 40;
}

static void *need(const struct link_map *module, const char *name, bool *has_all)
{
    void *function = mt_exports_find_in(module, name);
    *has_all &= function != NULL;
    return function;
}

static enum mt_recognition recognize(const struct mt_loaded_span *span, bool may_adopt,
                                     char version[MT_VERSION_BYTES])
{
    const struct link_map *module = span->module;
    if (!mt_exports_find_in(module, "rb_profile_frames"))
        return MT_NO_INTERPRETER;
    const char *text = mt_exports_find_variable(module, "ruby_version");
    const int *patch_level = mt_exports_find_variable(module, "ruby_patchlevel");
    if (!text || !patch_level)
        return MT_NO_INTERPRETER;
    struct mt_line line = mt_line_over(version, MT_VERSION_BYTES);
    mt_line_add_printable(&line, text, strlen(text));
    mt_line_add(&line, *patch_level < 0 ? " (not a release)" : "");
    uint64_t major = mt_scan_number(&text, 10), minor = *text++ == '.' ? mt_scan_number(&text, 10) : 0;
    bool has_all = true;
    struct mt_ruby_runtime runtime = {
        .module = module,
        .version = minor < 10 ? (unsigned)(10 * major + minor) : 0,
        .code = mt_loader_code_of(module),
        .last_core_class = mt_exports_find_variable(module, "rb_cComplex"),
        .is_ruby_thread = need(module, "ruby_native_thread_p", &has_all),
        .has_gvl = need(module, "ruby_thread_has_gvl_p", &has_all),
        .is_during_gc = need(module, "rb_during_gc", &has_all),
        .gc_count = need(module, "rb_gc_count", &has_all),
        .current_thread = need(module, "rb_thread_current", &has_all),
        .path = need(module, "rb_profile_frame_path", &has_all),
        .label = need(module, "rb_profile_frame_label", &has_all),
        .method_name = need(module, "rb_profile_frame_method_name", &has_all),
        .module_name = need(module, "rb_mod_name", &has_all),
        .real_class = need(module, "rb_class_real", &has_all),
        .attached_object = mt_exports_find_in(module, "rb_class_attached_object"),
        .line_at = need(module, "rb_iseq_line_no", &has_all),
        .text = need(module, "rb_string_value_ptr", &has_all),
    };
    if (!is_tested(runtime.version) || *patch_level < 0 || !has_all || !runtime.last_core_class)
        return MT_UNKNOWN_VERSION;
    if (may_adopt)
        mt_ruby_runtime = runtime;
    return MT_KNOWN_VERSION;
}

const struct mt_interpreter mt_ruby = {MT_LANGUAGE_RUBY, recognize, mt_ruby_read, mt_ruby_anchor,
                                       mt_ruby_describe};
