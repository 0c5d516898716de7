/* Preloaded after the tracer, this uses up the exact phase of `auto` mode before main starts. */
#include "keep.h"

__attribute__((constructor)) static void warm_up(void)
{
    for (int i = 0; i < 150000; i++)
        free(sink = malloc(16));
}
