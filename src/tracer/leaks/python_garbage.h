/* python_garbage.h: Python can end with cycles that it has not collected, as after gc.freeze(). Those are no
 * leaks: other garbage accounts for each of their references, while a leaked container has one too many. */
#pragma once

#include "tracer/leaks/marker.h"

/* After the flood from the roots, makes such garbage reachable. Returns 0 or -ENOMEM. */
int mt_python_garbage_mark(struct mt_marker *marker);
