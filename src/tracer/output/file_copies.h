/* file_copies.h: under `memtrace check`, copies of the files that a verdict takes its names from, since a
 * suite may delete or rebuild them before it ends. Each file is copied once in a run; installed ones are not.
 * A suite has few libraries, which may be gone before the process ends, so they are copied when first met. It
 * has many programs, so one is copied only if the verdict will show its stacks. A failure costs only names.
 * Under `memtrace run`, only files that have no name are copied. All functions must run on the private stack.
 */
#pragma once

#include "tracer/output/definitions.h"

void mt_file_copies_meet(const struct mt_module_facts *module);

/* In place of that, for a file that will be gone with the process. `link` opens it. */
void mt_file_copies_keep_nameless(const struct mt_module_facts *module, const char *link);

/* Call when a scan has found leaks. */
void mt_file_copies_keep_program(void);
