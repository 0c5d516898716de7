#include <stdlib.h>

void *plugin_keep(size_t bytes)
{
    void *volatile block = malloc(bytes);
    return block;
}
