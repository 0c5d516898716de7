/* message.h: the tracer's few lines on the program's stderr. */
#pragma once

#include <stdbool.h>

/* Notes which file stderr is. Later lines go only to that file: a daemon may reuse the number for its data.
 */
void mt_message_start(void);
bool mt_message_is_first_stderr(int fd);

/* Writes "memtrace: " and the pieces as one line. The list ends in NULL. Must run on the private stack. */
void mt_say(const char *piece, ...) __attribute__((sentinel));

/* The words for a negative errno. ESTALE means that the trace was replaced. */
const char *mt_message_error_text(int code);
