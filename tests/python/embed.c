/* embed LIBPYTHON WAY CODE: loads Python late, and runs CODE.
 * twice: ends and unloads it, and does all that again.
 * lent:  runs it on a second thread with the first thread's state, while the first one allocates. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static void *python;
static const char *code;
static atomic_bool is_done;

#define CALL(type, name, ...) ((type)dlsym(python, name))(__VA_ARGS__)

__attribute__((noinline)) static void own_work(void)
{
    void *volatile block = malloc(77);
    free(block);
}

__attribute__((noinline)) static void run_script(void)
{
    if (CALL(int (*)(const char *), "PyRun_SimpleString", code) != 0)
        exit(1);
    is_done = 1;
}

static void *borrow(void *state)
{
    CALL(void (*)(void *), "PyEval_RestoreThread", state);
    run_script();
    CALL(void *(*)(void), "PyEval_SaveThread");
    return NULL;
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    code = words[3];
    for (int round = 0; round < 2; round++) {
        python = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
        if (!python)
            return 2;
        CALL(void (*)(void), "Py_Initialize");
        if (strcmp(words[2], "lent") == 0) {
            pthread_t thread;
            pthread_create(&thread, NULL, borrow, CALL(void *(*)(void), "PyEval_SaveThread"));
            while (!is_done)
                own_work();
            return pthread_join(thread, NULL);
        }
        run_script();
        CALL(void (*)(void), "Py_Finalize");
        dlclose(python);
        own_work();
    }
    return 0;
}
