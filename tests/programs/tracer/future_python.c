/* Exports what marks an interpreter as CPython, with a version that nobody knows. */
#include <stdio.h>
#include <stdlib.h>

char PyCode_Type[512];

const char *Py_GetVersion(void);
const char *Py_GetVersion(void)
{
    return "3.99.0 (main)";
}

int main(void)
{
    void *volatile block = malloc(100);
    free(block);
    puts("fine");
    return 0;
}
