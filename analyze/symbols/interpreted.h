/* interpreted.h: what we know about interpreters' C code, and about the files of the code that they run. */
#pragma once

#include "symbols/frame.h"

/* Whether the frame is of Python or Ruby code, or names generated code. */
static inline bool mt_frame_is_interpreted(const struct mt_frame *frame)
{
    return frame->language != MT_LANGUAGE_NATIVE;
}

/* Whether it is the class of a Ruby object, which stands as the object's innermost frame. */
bool mt_frame_is_class(const struct mt_frame *frame);

/* Whether it only runs or imports such code, which the stack shows instead. */
bool mt_frame_is_machinery(const struct mt_frame *frame, const char *short_name);

/* Whether it is part of node or the JVM: their native code, their stubs, or the library that comes
 * with them. */
bool mt_frame_is_in_engine(const struct mt_frame *frame);

/* Whether it is in the small program that only calls an interpreter's library. */
bool mt_frame_is_launcher(const struct mt_frame *frame);

/* Ruby shows a method in C with the file and line of its caller. `caller` is the next interpreted frame. */
bool mt_frame_has_callers_line(const struct mt_frame *frame, const struct mt_frame *caller);

/* Of an interpreted frame: it is not in the standard library, an installed package, or a package's launcher,
 * and it was not generated. */
bool mt_frame_is_users_own(const struct mt_frame *frame);

/* For g_free(): the function with the end of its file's path, as in "index (polls/views.py)". */
char *mt_frame_label_with_file(const struct mt_frame *frame);

/* The last `parts` names of a path, or all of it. */
const char *mt_path_end(const char *path, int parts);
