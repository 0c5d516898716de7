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

/* An extension's own blocks are passed over only in its initialization. Python's are while any module is
 * being imported, and outside all Python code. */
bool mt_interpreter_leaks_are_harmless(const GPtrArray *frames)
{
    const struct mt_frame *const *all = (const struct mt_frame *const *)frames->pdata;
    guint at = 0;
    while (at + 1 < frames->len && mt_frame_is_in_runtime(all[at]))
        at++;
    bool is_pythons = frames->len > 0 && is_machinery(all[at]), is_in_code = false, is_in_start = false;
    for (; at < frames->len; at++) {
        if (all[at]->language != MT_LANGUAGE_PYTHON) {
            is_in_start |= is_pythons && is_machinery(all[at]) && starts_or_ends_python(all[at]);
            continue;
        }
        if (is_machinery(all[at]) && (is_pythons || !is_in_code))
            return true;
        is_in_code = true;
    }
    return is_in_start && !is_in_code;
}
