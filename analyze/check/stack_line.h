/* stack_line.h: a stack as the verdict shows it, from where it allocates out to its test. */
#pragma once

#include "profile/profile.h"

/* "connection_open suite.c:17 < test_reconnect suite.c:44": printable, and the caller's to g_free(). */
char *mt_stack_line(const struct mt_profile *profile, const struct mt_row *row);

/* The same with every raw frame, and a newline between frames. */
char *mt_stack_line_whole(const struct mt_profile *profile, const struct mt_row *row);

/* How many of the frames, which are innermost first, come before those that run the test. */
guint mt_stack_line_own_frames(const GPtrArray *frames);
