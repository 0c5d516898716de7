/* Leaks through each of libc's ways to allocate, and from each kind of place. No two have the same size. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LEAK(name, block)                     \
    __attribute__((noinline)) void name(void) \
    {                                         \
        slot = block;                         \
        slot = NULL;                          \
    }

void library_start(void);

void *volatile slot;
static const char *volatile text = "some text to copy";

static void *with_posix_memalign(void)
{
    void *block;
    return posix_memalign(&block, 64, 107) ? NULL : block;
}

static void *with_asprintf(void)
{
    char *line;
    return asprintf(&line, "%s and more", text) < 0 ? NULL : line;
}

static inline __attribute__((always_inline)) void *inlined(size_t size)
{
    return calloc(1, size);
}

static void *holder(void)
{
    void *volatile *node = calloc(1, 110);
    *node = malloc(111);
    return (void *)node;
}

LEAK(by_malloc, malloc(101))
LEAK(by_realloc_of_null, realloc(slot, 102))
LEAK(by_realloc, realloc(slot = malloc(1), 103))
LEAK(by_reallocarray, reallocarray(slot, 1, 104))
LEAK(by_memalign, memalign(64, 105))
LEAK(by_aligned_alloc, aligned_alloc(64, 128))
LEAK(by_posix_memalign, with_posix_memalign())
LEAK(by_valloc, valloc(108))
LEAK(by_inlined, inlined(109))
LEAK(by_holder, holder())
LEAK(by_strdup, strdup(text))
LEAK(by_strndup, strndup(text, 5))
LEAK(by_asprintf, with_asprintf())
LEAK(by_realpath, realpath("/", NULL))
LEAK(in_thread, malloc(112))
LEAK(in_constructor, malloc(113))
LEAK(in_exit_handler, malloc(114))
LEAK(in_signal_handler, malloc(115))
LEAK(in_once, malloc(116))
LEAK(in_fault_handler, malloc(117))

static void *worker(void *unused)
{
    in_thread();
    return unused;
}

static void on_signal(int number)
{
    in_signal_handler();
    signal(number, SIG_DFL);
}

static sigjmp_buf after_fault;

static void on_fault(int number)
{
    in_fault_handler();
    siglongjmp(after_fault, number);
}

__attribute__((always_inline)) static inline void touch(volatile char *place)
{
    *place = 1;
}

/* The instruction that faults is the first of an inlined function, so the one before it has other frames. */
__attribute__((noinline)) void fault_at(char *place)
{
    slot = NULL;
    touch(place);
}

__attribute__((constructor)) static void construct(void)
{
    in_constructor();
    atexit(in_exit_handler);
}

__attribute__((noinline)) void use_plugin(void)
{
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "library_start"))();
    dlclose(plugin);
}

int main(void)
{
    void (*const volatile leaks[])(void) = {
        by_malloc,        by_realloc_of_null, by_realloc,  by_reallocarray, by_memalign,
        by_aligned_alloc, by_posix_memalign,  by_valloc,   by_inlined,      by_holder,
        by_strdup,        by_strndup,         by_asprintf, by_realpath,     library_start};
    for (size_t i = 0; i < sizeof leaks / sizeof *leaks; i++)
        leaks[i]();
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, in_once);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    signal(SIGSEGV, on_fault);
    if (!sigsetjmp(after_fault, 1))
        fault_at(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    use_plugin();
}
