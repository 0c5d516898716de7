#include "check/interpreter_leaks.h"

#include "symbols/interpreted.h"
#include "symbols/roles.h"

static bool is_machinery(const struct mt_frame *frame)
{
    return mt_frame_is_machinery(frame, frame->function);
}

static bool starts_or_ends_python(const struct mt_frame *frame)
{
    return frame->function &&
           g_regex_match_simple("^Py_((Pre)?Initialize|Finalize|(Bytes|Run)?Main|(New|End)Interpreter)",
                                frame->function, G_REGEX_RAW, 0);
}

/* An extension's function that ends in TypedData_Make_Struct() leaves by a tail call, and has no frame. */
static bool makes_extensions_struct(const struct mt_frame *frame)
{
    return g_strcmp0(frame->function, "rb_data_typed_object_zalloc") == 0 ||
           g_strcmp0(frame->function, "rb_data_object_zalloc") == 0;
}

/* Ruby's own losses are many, and no test's. So a block counts only if an extension asked for it, other than
 * while it was being loaded. */
static bool is_rubys(const struct mt_frame *const *frames, guint count)
{
    bool has_ruby = false, has_extension = false, makes_struct = false;
    for (guint at = 0; at < count; at++) {
        const struct mt_frame *frame = frames[at];
        bool is_in_ruby = frame->module && frame->module->language == MT_LANGUAGE_RUBY && is_machinery(frame);
        if (frame->language == MT_LANGUAGE_RUBY)
            return !(has_extension || makes_struct) ||
                   g_regex_match_simple("^(Kernel[#.])?require(_relative)?$", frame->function, 0, 0);
        if (is_in_ruby && frame->function && !has_extension &&
            g_regex_match_simple("^ruby_(init|setup|options|process_options|run_node|cleanup)$",
                                 frame->function, 0, 0))
            return true;
        has_ruby |= is_in_ruby;
        makes_struct |= is_in_ruby && makes_extensions_struct(frame);
        has_extension |= frame->module && !is_in_ruby && !mt_frame_is_in_runtime(frame);
    }
    return has_ruby && !has_extension;
}

/* An extension's own blocks are passed over only in its initialization. Python's are while any module is
 * being imported, and outside all Python code. */
static bool is_pythons(const struct mt_frame *const *all, guint count)
{
    guint at = 0;
    while (at + 1 < count && mt_frame_is_in_runtime(all[at]))
        at++;
    bool is_own = count > 0 && is_machinery(all[at]), is_in_code = false, is_in_start = false;
    for (; at < count; at++) {
        if (all[at]->language != MT_LANGUAGE_PYTHON) {
            is_in_start |= is_own && is_machinery(all[at]) && starts_or_ends_python(all[at]);
            continue;
        }
        if (is_machinery(all[at]) && (is_own || !is_in_code))
            return true;
        is_in_code = true;
    }
    return is_in_start && !is_in_code;
}

bool mt_interpreter_leaks_are_harmless(const GPtrArray *frames)
{
    const struct mt_frame *const *all = (const struct mt_frame *const *)frames->pdata;
    return is_pythons(all, frames->len) || is_rubys(all, frames->len);
}
