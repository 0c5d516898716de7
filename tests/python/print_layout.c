/* Prints the row of src/tracer/interpreters/python_layout.c for the Python whose headers it is built with. */
#define Py_BUILD_CORE 1 /* NOLINT: Python's name */
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <stdio.h>

#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#if PY_MINOR_VERSION >= 10
#include <internal/pycore_interp.h>
#endif

#define IN_THREAD(field) offsetof(PyThreadState, field)
#define IN_CODE(field) offsetof(PyCodeObject, field)

#if PY_MINOR_VERSION == 9
#define THREAD IN_THREAD(frame), 0, 0, 0
#define CALL 0, 0
#elif PY_MINOR_VERSION == 10
#define THREAD IN_THREAD(frame), IN_THREAD(cframe), 0, 0
#define CALL offsetof(CFrame, previous), 0
#elif PY_MINOR_VERSION <= 12
#define THREAD 0, IN_THREAD(cframe), IN_THREAD(datastack_top), IN_THREAD(datastack_limit)
#define CALL offsetof(_PyCFrame, previous), offsetof(_PyCFrame, current_frame)
#else
#define THREAD IN_THREAD(current_frame), 0, IN_THREAD(datastack_top), IN_THREAD(datastack_limit)
#define CALL 0, 0
#endif

#if PY_MINOR_VERSION <= 10
#define IN_FRAME(field) offsetof(PyFrameObject, field)
#define FRAME IN_FRAME(f_back), IN_FRAME(f_code), IN_FRAME(f_lasti), 0
#elif PY_MINOR_VERSION <= 12
#define IN_FRAME(field) offsetof(_PyInterpreterFrame, field)
#define FRAME IN_FRAME(previous), IN_FRAME(f_code), IN_FRAME(prev_instr), IN_FRAME(owner)
#else
#define IN_FRAME(field) offsetof(_PyInterpreterFrame, field)
#define FRAME IN_FRAME(previous), IN_FRAME(f_executable), IN_FRAME(instr_ptr), IN_FRAME(owner)
#endif

#if PY_MINOR_VERSION == 9
#define CODE                                                                               \
    sizeof(PyCodeObject), IN_CODE(co_name), IN_CODE(co_filename), IN_CODE(co_firstlineno), \
        IN_CODE(co_lnotab), 0
#elif PY_MINOR_VERSION == 10
#define CODE                                                                               \
    sizeof(PyCodeObject), IN_CODE(co_name), IN_CODE(co_filename), IN_CODE(co_firstlineno), \
        IN_CODE(co_linetable), 0
#else
#define CODE                                                                                        \
    IN_CODE(co_code_adaptive), IN_CODE(co_qualname), IN_CODE(co_filename), IN_CODE(co_firstlineno), \
        IN_CODE(co_linetable), IN_CODE(_co_firsttraceable)
#endif

#ifdef Py_GIL_DISABLED
#define IF_FREE_THREADED(value) (value)
#else
#define IF_FREE_THREADED(value) 0
#endif

#define IN_INTERPRETER(field) offsetof(PyInterpreterState, field)
#define KEYS IN_INTERPRETER(dict_state.keys_free_list), IN_INTERPRETER(dict_state.keys_numfree)
#ifdef Py_GIL_DISABLED
#define IN_LISTS(field) offsetof(_PyThreadStateImpl, freelists.field)
#else
#define IN_LISTS(field) IN_INTERPRETER(object_state.freelists.field)
#endif
#if PY_MINOR_VERSION == 9
#define FREE_LISTS 0, 0, 0
#elif PY_MINOR_VERSION == 10
#define FREE_LISTS 0, KEYS
#elif PY_MINOR_VERSION <= 12
#define FREE_LISTS IN_INTERPRETER(float_state), KEYS
#elif PY_MINOR_VERSION == 13
#define FREE_LISTS IN_LISTS(floats), IN_LISTS(dictkeys.items), IN_LISTS(dictkeys.numfree)
#else
#define FREE_LISTS IN_LISTS(floats), IN_LISTS(dictkeys), 0
#endif

static void print_group(const size_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%s%zu", i ? ", " : ", {", numbers[i]);
    printf("}");
}

#define GROUP(...) print_group((size_t[]){__VA_ARGS__}, sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t))

int main(void)
{
    static PyASCIIObject string;
    string.state.kind = 1;
    unsigned state;
    memcpy(&state, &string.state, sizeof state);
    printf("{%d, %s", PY_MINOR_VERSION, IF_FREE_THREADED(1) ? "true" : "false");
    GROUP(offsetof(PyObject, ob_type), offsetof(PyVarObject, ob_size), offsetof(PyTypeObject, tp_basicsize),
          offsetof(PyTypeObject, tp_dealloc), offsetof(PyBytesObject, ob_sval));
    GROUP(IN_THREAD(thread_id), THREAD);
    GROUP(CALL);
    GROUP(FRAME, IF_FREE_THREADED(IN_FRAME(tlbc_index)));
    GROUP(CODE, IF_FREE_THREADED(IN_CODE(co_tlbc)));
    GROUP(offsetof(PyASCIIObject, state), __builtin_ctz(state), sizeof(PyASCIIObject),
          sizeof(PyCompactUnicodeObject));
    GROUP(FREE_LISTS, offsetof(PyDictObject, ma_keys));
    puts("},");
    return 0;
}
