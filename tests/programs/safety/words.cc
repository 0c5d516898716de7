/* A Python extension that allocates and catches exceptions. It needs Python's headers, so its test builds it,
 * and its ending keeps it from make. */
#include <Python.h>

#include <stdexcept>
#include <string>

static char *volatile sink;

static void keep_parsed()
{
    sink = new char[4000];
}

static PyObject *parse(PyObject *, PyObject *word)
{
    try {
        int value = std::stoi(PyUnicode_AsUTF8(word));
        keep_parsed();
        return PyLong_FromLong(value);
    } catch (const std::invalid_argument &) {
        Py_RETURN_NONE;
    }
}

PyMODINIT_FUNC PyInit_words()
{
    static PyMethodDef methods[] = {{"parse", parse, METH_O, nullptr}, {}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "words", nullptr, -1, methods};
    return PyModule_Create(&module);
}
