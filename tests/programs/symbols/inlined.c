/* Keeps 101 bytes through two inlined calls, and more through wrappers. Tests find lines by their comments.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INLINED static inline __attribute__((always_inline))
#define CALLED static __attribute__((noinline))

static void *volatile kept[4];
static const char *volatile text = "some text..";

INLINED void inner(void)
{
    kept[0] = malloc(101); /* in inner */
}

INLINED void middle(void)
{
    inner(); /* in middle */
}

CALLED void outer(void)
{
    middle(); /* in outer */
}

CALLED void *xmalloc(size_t bytes)
{
    void *block = malloc(bytes);
    if (!block)
        abort();
    return block;
}

CALLED void wrapped(void)
{
    kept[1] = strdup(text);
    kept[2] = xmalloc(103);
    kept[3] = fmemopen(NULL, 104, "w+"); /* which calls fopencookie */
}

int main(void)
{
    outer(); /* in main */
    wrapped();
    return 0;
}
