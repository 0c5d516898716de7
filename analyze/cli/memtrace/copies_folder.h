/* copies_folder.h: where the tracer copies programs and libraries; see file_copies.h. */
#pragma once

#include "cli/memtrace/check_flags.h"

/* Makes it and adds the options that name it. Returns its path, or NULL if the check must do without. */
char *mt_copies_folder_make(struct mt_check_request *request);

/* The same for `memtrace run`, which names it in the environment. */
char *mt_copies_folder_export(void);

/* Also removes the perf maps that it lists, and frees `folder`, which may be NULL. */
void mt_copies_folder_remove(char *folder);
