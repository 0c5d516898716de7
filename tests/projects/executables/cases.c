/* A test with no framework. Only its case "write" leaks. */
#include <stdlib.h>
#include <string.h>

static void *volatile buffer;

int main(int argc, char **argv)
{
    buffer = malloc(64);
    if (argc < 2 || strcmp(argv[1], "write") != 0)
        free(buffer);
    buffer = NULL;
    return 0;
}
