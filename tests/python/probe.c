/* A Python extension that allocates in known ways. */
#include <Python.h>
#include <stdlib.h>

static void *volatile lost;
static void *volatile kept[1 << 16];
static _Atomic size_t kept_count;

__attribute__((noinline)) static void keep_block(size_t bytes)
{
    kept[kept_count++ % (sizeof kept / sizeof *kept)] = malloc(bytes);
}

static PyObject *keep(PyObject *module, PyObject *bytes)
{
    (void)module;
    keep_block(PyLong_AsSize_t(bytes));
    Py_RETURN_NONE;
}

static PyObject *keep_without_gil(PyObject *module, PyObject *bytes)
{
    (void)module;
    size_t count = PyLong_AsSize_t(bytes);
    PyThreadState *state = PyEval_SaveThread();
    keep_block(count);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *churn_without_gil(PyObject *module, PyObject *rounds)
{
    (void)module;
    size_t count = PyLong_AsSize_t(rounds);
    PyThreadState *state = PyEval_SaveThread();
    while (count--) {
        void *volatile block = malloc(24);
        free(block);
    }
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *call_back(PyObject *module, PyObject *function)
{
    (void)module;
    PyObject *volatile result = PyObject_CallObject(function, NULL); /* no tail call */
    return result;
}

static PyObject *leak_block(PyObject *module, PyObject *bytes)
{
    (void)module;
    lost = malloc(PyLong_AsSize_t(bytes));
    lost = NULL;
    Py_RETURN_NONE;
}

static PyObject *leak_object(PyObject *module, PyObject *bytes)
{
    (void)module;
    lost = PyBytes_FromStringAndSize(NULL, PyLong_AsSsize_t(bytes));
    lost = NULL;
    Py_RETURN_NONE;
}

static PyObject *leak_reference(PyObject *module, PyObject *object)
{
    (void)module;
    Py_IncRef(object);
    Py_RETURN_NONE;
}

/* The capsule has no destructor, so its block is lost with it. */
static PyObject *wrap_block(PyObject *module, PyObject *bytes)
{
    (void)module;
    return PyCapsule_New(malloc(PyLong_AsSize_t(bytes)), NULL, NULL);
}

static PyObject *intern(PyObject *module, PyObject *text)
{
    (void)module;
    PyObject *volatile result = PyUnicode_InternFromString(PyUnicode_AsUTF8(text)); /* no tail call */
    return result;
}

static PyMethodDef functions[] = {
    {"keep", keep, METH_O, NULL},
    {"keep_without_gil", keep_without_gil, METH_O, NULL},
    {"churn_without_gil", churn_without_gil, METH_O, NULL},
    {"call_back", call_back, METH_O, NULL},
    {"leak_block", leak_block, METH_O, NULL},
    {"leak_object", leak_object, METH_O, NULL},
    {"leak_reference", leak_reference, METH_O, NULL},
    {"wrap_block", wrap_block, METH_O, NULL},
    {"intern", intern, METH_O, NULL},
    {0},
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "probe", .m_methods = functions,
                                 .m_slots = slots};

PyMODINIT_FUNC PyInit_probe(void);
PyMODINIT_FUNC PyInit_probe(void)
{
    return PyModuleDef_Init(&definition);
}
