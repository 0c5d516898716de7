/* run_analyzer.h: runs the analyzer on this process's part of the trace, untraced, and waits for it. The
 * program gets no SIGCHLD and no child to reap. Must run on the private stack. */
#pragma once

#include <stdbool.h>

enum { MT_ANALYZER_FOUND_LEAKS = 23 };

/* These print on the stderr that the program started with, if it is still there and unless `quiet`. They
 * return the exit status or, after saying why there is none, a negative errno. */
int mt_run_analyzer_verdict(bool quiet);
int mt_run_analyzer_summary(void);
