/* locked FLAGS [EXTRA_MIB]: calls mlockall(), with so much more mapped, and goes on allocating in a second
 * thread too. Prints the error or 0, whether a page from before and one from after are locked, and the KiB
 * that are locked and resident. */
#define _GNU_SOURCE
#include "../hazards/keep.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

KEEPER(keep_before, 1, 77)
KEEPER(keep_after, 2000, 24)

static void *map(size_t bytes)
{
    void *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static int is_locked(void *page)
{
    return madvise(page, 1, MADV_DONTNEED) != 0;
}

static long status_kib(const char *field)
{
    char text[8192] = "";
    FILE *file = fopen("/proc/self/status", "r");
    CHECK(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0 && strstr(text, field));
    return strtol(strstr(text, field) + strlen(field), NULL, 10);
}

static void *work(void *unused)
{
    for (size_t i = 0; i < 300000; i++) {
        sink = malloc(i * 7919 % 500);
        free(sink);
    }
    keep_after();
    return unused;
}

int main(int count, char **words)
{
    keep_before();
    void *before = map(count > 2 ? strtoul(words[2], NULL, 10) << 20 : 1);
    int error = mlockall((int)strtol(words[1], NULL, 10)) == 0 ? 0 : errno;
    pthread_attr_t small;
    pthread_t thread;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 128 << 10) == 0);
    CHECK(pthread_create(&thread, &small, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
    printf("%d %d %d ", error, is_locked(before), is_locked(map(1)));
    printf("%ld %ld\n", status_kib("VmLck:"), status_kib("VmHWM:"));
    return 0;
}
