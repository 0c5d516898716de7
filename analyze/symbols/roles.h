/* roles.h: tells a program's own frames from wrappers, library internals and start-up code. */
#pragma once

#include "symbols/frame.h"

/* `short_name` is NULL for a frame that has no name. */
enum mt_frame_role mt_role_of(const struct mt_frame *frame, const char *short_name);

/* Whether a path lies in one of the crates of Rust's standard library. */
bool mt_role_is_rust_library(const char *path);

/* Whether the frame is in libc, the loader or the C++ runtime. */
bool mt_frame_is_in_runtime(const struct mt_frame *frame);
