/* output_file.h: a file that takes the place of an older one only when it is whole, and never that of a
 * trace. */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct mt_output_file {
    FILE *stream;
    char *path;
    char *temporary; /* NULL for a device or a pipe, which is written directly */
};

int mt_output_file_open(const char *path, struct mt_output_file *output, struct mt_error *err);

/* Takes the writer's result: keeps the file if that is 0 and all was written. Returns the first failure. */
int mt_output_file_close(struct mt_output_file *output, int result, struct mt_error *err);

/* Removes the file that is being written, if any. Safe in a signal handler. */
void mt_output_file_abandon(void);
