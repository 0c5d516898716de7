/* analyzer.h: runs the analyzer on this process's part of the trace, untraced, and waits for it. The program
 * gets no SIGCHLD and no child to reap. Must run aside. */
#pragma once

#include "common/options.h"

enum { MT_ANALYZER_FOUND_LEAKS = 23 };

/* These print on the stderr that the program started with, if it is still there and unless `quiet`. They
 * return the exit status or, after saying why there is none, a negative errno. */
int mt_analyzer_verdict(bool quiet);
int mt_analyzer_summary(void);

/* A relative `name` counts from the folder in which the run began. */
void mt_analyzer_resolve(struct mt_span name, char path[PATH_MAX]);
