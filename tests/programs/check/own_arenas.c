/* own_arenas SOURCE ENDING MIB: takes 256 MiB from the source, touches so many of them, and ends as told. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

enum { MIB = 1 << 20, ARENA_BYTES = 256 * MIB, WRITABLE = PROT_READ | PROT_WRITE };

static char *take(const char *source)
{
    if (strcmp(source, "sbrk") == 0)
        return sbrk(ARENA_BYTES);
    if (strcmp(source, "zero") == 0)
        return mmap(NULL, ARENA_BYTES, WRITABLE, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0);
    if (strcmp(source, "memfd") == 0) {
        int fd = memfd_create("arena", 0);
        return ftruncate(fd, ARENA_BYTES) ? NULL : mmap(NULL, ARENA_BYTES, WRITABLE, MAP_SHARED, fd, 0);
    }
    if (strcmp(source, "reserved") == 0) {
        int fd = memfd_create("arena", 0);
        char *arena = mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_SHARED, fd, 0);
        return ftruncate(fd, ARENA_BYTES) || mprotect(arena, ARENA_BYTES, WRITABLE) ? NULL : arena;
    }
    if (strcmp(source, "shmat") == 0) {
        int id = shmget(IPC_PRIVATE, ARENA_BYTES, 0600);
        char *arena = shmat(id, NULL, 0);
        shmctl(id, IPC_RMID, NULL);
        return arena;
    }
    return mmap(NULL, ARENA_BYTES, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int release(const char *source, char *arena)
{
    if (strcmp(source, "sbrk") == 0)
        return brk(arena);
    return strcmp(source, "shmat") == 0 ? shmdt(arena) : munmap(arena, ARENA_BYTES);
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    const char *ending = words[2];
    size_t touched = strtoul(words[3], NULL, 10) * MIB;
    char *arena = take(words[1]);
    memset(arena, 1, touched);
    for (size_t at = 0; at < touched; at += MIB / 2) {
        if (strcmp(ending, "unmap") == 0)
            munmap(arena + at, MIB / 2);
        if (strcmp(ending, "replace") == 0)
            (void)mmap(arena + at, MIB / 2, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        if (strcmp(ending, "purge") == 0)
            madvise(arena + at, MIB / 2, MADV_DONTNEED);
    }
    return strcmp(ending, "release") == 0 ? release(words[1], arena) : 0;
}
