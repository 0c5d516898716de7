/* For each pair of sizes, frees a block past the hooks, gets its address again, and frees that properly. */
#include "../hazards/keep.h"

#include <stdint.h>

void __libc_free(void *block); // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

KEEPER(keep, 1, 77)

int main(void)
{
    static const size_t sizes[] = {2000, 4000, 20000, 100000};
    keep();
    for (int pair = 0; pair < 16; pair++) {
        sink = malloc(sizes[pair / 4]);
        uintptr_t address = (uintptr_t)sink;
        __libc_free(sink);
        sink = malloc(sizes[pair % 4]);
        CHECK((uintptr_t)sink == address);
        free(sink);
    }
    return 0;
}
