/* proc_files.h: reads /proc without allocating. Must run on the private stack. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MT_PROC_PATH_BYTES = 64 };

/* `before`, the number in decimal, and `after`. */
const char *mt_proc_path(char path[MT_PROC_PATH_BYTES], const char *before, int number, const char *after);

/* As much as fits, ending in a zero byte. The text is empty if the file cannot be read. */
const char *mt_proc_read(const char *path, char *text, size_t capacity);

/* The number after `label` and any blanks; 0 if there is none. */
uint64_t mt_proc_field(const char *text, const char *label, unsigned base);

/* What tells this process's pid namespace from others; 0 without /proc. */
uint64_t mt_proc_pid_namespace(void);

/* These visit until `visit` returns false, and return 0 or a negative errno. */
int mt_proc_visit_lines(const char *path, bool (*visit)(const char *line, void *context), void *context);
int mt_proc_visit_numbers(const char *folder, bool (*visit)(int number, void *context), void *context);
