/* scan.h: one leak scan, from pausing the threads to the verdicts in the trace. docs/internals/leak-scan.md
 * tells how.
 */
#pragma once

#include "arch/cpu.h"
#include "common/format.h"

struct mt_scan {
    enum mt_scan_occasion occasion;
    const void
        *through; /* the libc function, such as exit, whose caller's frame is the first root; or NULL */
    bool counts_new;

    /* Runs on the private stack after the scan, and must end the process: the other threads never run again.
     * May be NULL. */
    void (*conclude)(const struct mt_scan *scan, void *context);
    void *context;

    enum mt_scan_failure failure;
    uint64_t leaked_bytes, leaked_blocks;
    uint64_t new_bytes; /* with `counts_new`: leaked, and not counted by an earlier scan */
};

/* Whether every block is in the live table, and every mapping in its own. */
bool mt_scan_is_possible(void);

/* The calling thread's roots start where the program called into the tracer, or called `through`. */
void mt_scan_run(struct mt_scan *scan);
