/* Allocates for long enough to be sampled and condensed, and says whether the floating-point control and
 * status word has changed. With an argument, every floating-point exception traps. */
#define _GNU_SOURCE
#include <memtrace/memtrace.h>

#include <stdio.h>
#include <stdlib.h>
#include <xmmintrin.h>

static void *volatile sink;

int main(int count, char **words)
{
    (void)words;
    unsigned state = (count > 1 ? 0 : _MM_MASK_MASK) | _MM_ROUND_UP;
    _mm_setcsr(state);
    for (int i = 0; i < 600000; i++) {
        sink = malloc(1 + (size_t)random() % 300);
        if (i % 100)
            free(sink);
    }
    if (!memtrace_retained_bytes())
        return 1;
    puts(_mm_getcsr() == state ? "unchanged" : "changed");
    return 0;
}
