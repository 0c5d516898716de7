/* Two threads each load, call and unload a library, so that the two keep trading addresses, while a third
 * allocates inside dl_iterate_phdr callbacks, where it holds the loader's lock. */
#define _GNU_SOURCE
#include "keep.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int loaders = 2;

KEEPER(keep_in_phdr_callback, 1, 416)

static void *load_and_call(void *argument)
{
    const char **names = argument;
    for (int i = 0; i < 100; i++) {
        void *library = dlopen(names[0], RTLD_NOW), *entry = library ? dlsym(library, names[1]) : NULL;
        CHECK(entry);
        ((void (*)(void))entry)();
        CHECK(dlclose(library) == 0);
    }
    loaders--;
    return NULL;
}

static int visit(struct dl_phdr_info *module, size_t size, void *left_to_keep)
{
    (void)module;
    void *volatile block = malloc(size);
    free(block);
    if (*(int *)left_to_keep > 0) {
        keep_in_phdr_callback();
        --*(int *)left_to_keep;
    }
    return 0;
}

int main(void)
{
    const char *names[2][2] = {{"libdl_swap.so", "keep_swap_one"}, {"libdl_swap2.so", "keep_swap_two"}};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&threads[i], NULL, load_and_call, names[i]) == 0);
    for (int left_to_keep = 200; loaders || left_to_keep; usleep(50))
        dl_iterate_phdr(visit, &left_to_keep);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return ok();
}
