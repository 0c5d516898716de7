/* python_runtime.h: the CPython that was found in this process. */
#pragma once

#include "tracer/interpreters/interpreter.h"
#include "tracer/interpreters/python_layout.h"

/* The one interpreter that is read. Filled in before its first frame is. */
struct mt_python_runtime {
    struct mt_python_layout layout;
    const struct link_map *module;
    const char *code_type;

    /* These only read a word or a thread's key. */
    const char *(*thread_state)(void);
    const char *(*running_state)(void); /* until 3.11: that of whichever thread has the GIL */
    const void *(*newest_interpreter)(void), *(*main_interpreter)(void);
    int (*is_initialized)(void), (*is_finalizing)(void);

    struct mt_range code; /* of the module */
    struct mt_range
        evaluate; /* of _PyEval_EvalFrameDefault, without the parts that the compiler moved away */

    /* An embedding program may run one thread's state on another thread, or unload the library. So a thread's
     * state is read only while its stack has a frame in this range. Empty for python itself. */
    struct mt_range proof;
};

extern MT_HIDDEN struct mt_python_runtime mt_python_runtime;

/* Or NULL. Called on rare events, of which one comes early in each start of Python. */
extern MT_HIDDEN void (*mt_python_on_possible_start)(void);
