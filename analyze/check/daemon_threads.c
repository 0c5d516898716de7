#include "check/daemon_threads.h"

#include "symbols/interpreted.h"
#include "symbols/roles.h"

static bool is_part_of_python(const struct mt_frame *frame)
{
    if (frame->language == MT_LANGUAGE_PYTHON)
        return frame->file && !mt_frame_is_users_own(frame) && !strstr(frame->file, "-packages/");
    return frame->module && (mt_frame_is_machinery(frame, frame->function) || mt_frame_is_in_runtime(frame) ||
                             strstr(frame->module->identity.path, "/lib-dynload/"));
}

static bool is_function(const struct mt_frame *frame, const char *file, const char *pattern)
{
    return g_str_has_suffix(frame->file, file) &&
           g_regex_match_simple(pattern, frame->function, G_REGEX_RAW, 0);
}

bool mt_daemon_threads_lost(const GPtrArray *frames)
{
    bool is_innermost = true;
    for (guint i = 0; i < frames->len && is_part_of_python(frames->pdata[i]); i++) {
        const struct mt_frame *frame = frames->pdata[i];
        if (frame->language != MT_LANGUAGE_PYTHON)
            continue;
        if (is_innermost && is_function(frame, "/threading.py", "^(Thread\\.)?start$"))
            return true;
        /* Before 3.11, those threads reuse frame objects that the main one made. */
        if (is_function(frame, "/multiprocessing/managers.py",
                        "(^|\\.)(accepter|handle_request|_run_server)$"))
            return true;
        is_innermost = false;
    }
    return false;
}
