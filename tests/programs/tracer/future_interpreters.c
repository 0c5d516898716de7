/* Exports what marks a module as CPython or, in its library, as Ruby. Nobody knows their versions. */
#include <stdio.h>
#include <stdlib.h>

char PyCode_Type[512];

int rb_profile_frames(void);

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
    return rb_profile_frames();
}
