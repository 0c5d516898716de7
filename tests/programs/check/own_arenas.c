/* Touches as many MiB as its second argument says in a mapping of 256 MiB, and then does what the first says.
 */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int main(int count, char **words)
{
    enum { MIB = 1 << 20, MAPPED_BYTES = 256 * MIB };
    size_t touched = count == 3 ? strtoul(words[2], NULL, 10) * MIB : 0;
    char *arena = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(arena, 1, touched);
    for (size_t at = 0; at < touched; at += MIB / 2) {
        if (strcmp(words[1], "unmap") == 0)
            munmap(arena + at, MIB / 2);
        if (strcmp(words[1], "replace") == 0)
            (void)mmap(arena + at, MIB / 2, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        if (strcmp(words[1], "purge") == 0)
            madvise(arena + at, MIB / 2, MADV_DONTNEED);
    }
    return 0;
}
