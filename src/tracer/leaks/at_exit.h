/* finish.h: what `leaks` and `report` do when the process ends, and the scans that the program asks for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether there is anything to do at the end. */
bool mt_finish_is_wanted(void);

/* Before a handler of the program's can close stderr, as the GNU tools do. */
void mt_finish_keep_stderr(void);

/* After the last exit handler. In leak mode this ends the process. */
void mt_finish_exit(int status);

/* For _exit(), and for quick_exit() as `through`. A forked child is let go: it ends so to skip such work. */
void mt_finish_abruptly(int status, const void *through);

/* memtrace_check_leaks(). */
size_t mt_finish_check_now(void);

/* Scans and prints the verdict, and returns whether there are leaks. A final scan takes the place of the one
 * at exit, and leaks then end the process. */
bool mt_finish_report_now(bool is_final);
