/* launch_library.h: finds libmemtrace.so and gives it a name that LD_PRELOAD can hold. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct mt_library {
    char *preload;     /* the value for LD_PRELOAD: the tracer, then what was there */
    char *link_folder; /* a temporary folder through which `preload` leads, or NULL */
};

int mt_library_find(struct mt_library *library, struct mt_error *err);

/* While the run goes on, its processes may exec and need the temporary name again. */
void mt_library_release(struct mt_library *library, bool still_needed);
