/* fault.h: counts what the tracer loses, and tells the user once. */
#pragma once

#include "common/format.h"

#include <errno.h>

/* Notes which file stderr is. Later lines go only to that file: a daemon may reuse the number for its data.
 */
void mt_fault_start(void);
bool mt_fault_is_first_stderr(int fd);

/* Writes "memtrace: " and the pieces as one line. The list ends in NULL. Must run aside. */
void mt_say(const char *piece, ...) __attribute__((sentinel));

/* The system's words for a negative errno, without the locale. */
const char *mt_fault_words(int code);

/* Remembers why something failed. Nothing is said unless an event is then lost. */
void mt_fault_note(enum mt_fault fault, int code);

/* Raises one of the trace's counters of losses. The run's first loss gets a line on stderr. */
void mt_fault_count(mt_guarded *counter);
