/* check_output.h: judges a trace and delivers all that `check` and `verdict` were asked for. */
#pragma once

#include "cli/check_flags.h"

struct mt_check_outcome {
    bool failed;   /* a leak or a broken limit */
    bool in_doubt; /* a pass could be false, or an output could not be written */
    bool abridged; /* the verdict left out some leaks' stacks */
};

/* Writes a report that says there is no verdict yet, so that a bad path shows early and no old one stands. */
int mt_check_prepare_junit(const struct mt_check_request *request, struct mt_error *err);

/* `command_fault` is as for mt_junit_write(). Faults go to stderr. */
struct mt_check_outcome mt_check_deliver(const struct mt_check_request *request, struct mt_runs *runs,
                                         const char *command_fault);
