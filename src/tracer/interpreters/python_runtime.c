#include "tracer/interpreters/python_runtime.h"

#include "tracer/state/after_fork.h"

struct mt_python_runtime mt_python_runtime;
void (*mt_python_on_possible_start)(void);

MT_KEPT_AFTER_FORK(mt_python_runtime, mt_python_on_possible_start);
