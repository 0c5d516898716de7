/* Uses LeakSanitizer's interface as a program that is built without it does. It exports nothing. */
#define _GNU_SOURCE
#include "cases.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((weak)) void __lsan_disable(void), __lsan_enable(void), __lsan_ignore_object(const void *),
    __lsan_register_root_region(const void *, size_t), __lsan_unregister_root_region(const void *, size_t),
    __lsan_do_leak_check(void);
__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);

int __lsan_is_turned_off(void)
{
    return getenv("TURNED_OFF") != NULL;
}

const char *__lsan_default_options(void)
{
    return getenv("DEFAULT_OPTIONS");
}

const char *__lsan_default_suppressions(void)
{
    return "# known\nleak:lost_and_known";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void *sbrk(long increment); // NOLINT(readability-redundant-declaration): strict C11 hides it

CASE void lost_and_known(void)
{
    void *block = malloc(64);
    ESCAPE(block);
}

CASE void held_by_declaration(void)
{
    __lsan_disable();
    __lsan_disable();
    __lsan_enable();
    void **disabled = malloc(64);
    __lsan_enable();
    __lsan_enable();
    *disabled = malloc(9);
    ESCAPE(disabled);
    __lsan_ignore_object(malloc(9));
}

/* A mapping that the hooks did not see is no root by itself. */
CASE void lost_outside_region(void)
{
    void **region =
        (void **)syscall(SYS_mmap, NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    region[0] = calloc(1, 9);
    region[1] = malloc(2);
    __lsan_register_root_region(region, sizeof *region);
    __lsan_register_root_region(region, 2 * sizeof *region);
    __lsan_unregister_root_region(region, 2 * sizeof *region);
    __lsan_register_root_region((void *)4096, 4096);
}

static void declared(void)
{
    held_by_declaration();
    lost_outside_region();
    lost_block(1);
}

static void recoverable(void)
{
    lost_and_known();
    printf("%d", __lsan_do_recoverable_leak_check());
    lost_block(1);
    printf(" %d\n", __lsan_do_recoverable_leak_check());
}

static void final_clean(void)
{
    __lsan_do_leak_check();
    lost_block(1);
    __lsan_do_leak_check();
}

static void final_leaky(void)
{
    lost_block(1);
    __lsan_do_leak_check();
    puts("went on");
}

int main(int count, char **words)
{
    static const struct scene scenes[] = {{"declared", declared},
                                          {"recoverable", recoverable},
                                          {"final_clean", final_clean},
                                          {"final_leaky", final_leaky},
                                          {NULL, NULL}};
    return play(scenes, words[count - 1]);
}
