/* at_exit.h: what `leaks` and `report` do when the process ends, and the scans that the program asks for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether there is anything to do at the end. */
bool mt_at_exit_is_wanted(void);

/* Before a handler of the program's can close stderr, as the GNU tools do. */
void mt_at_exit_keep_stderr(void);

/* The process cannot be scanned. It says so when it exits, and does not pass. */
void mt_at_exit_give_up_leak_check(void);

/* After the last exit handler. In leak mode this ends the process. */
void mt_at_exit_run(int status);

/* For _exit(), and for quick_exit() as `through`. A forked child is let go: it ends so to skip such work. */
void mt_at_exit_run_abruptly(int status, const void *through);

/* memtrace_check_leaks(). */
size_t mt_check_leaks_now(void);

/* Scans and prints the verdict, and returns whether there are leaks. A final scan takes the place of the one
 * at exit, and leaks then end the process. */
bool mt_report_leaks_now(bool is_final);
