#include "tracer/libc/loader.h"

#include <dlfcn.h>

/* Points at argc, which the kernel puts before the arguments and the environment. */
extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

bool mt_loader_find(uintptr_t address, struct mt_loaded_span *found)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return false;
    *found = (struct mt_loaded_span){object.dlfo_link_map, (uintptr_t)object.dlfo_map_start,
                                     (uintptr_t)object.dlfo_map_end, object.dlfo_eh_frame};
    return true;
}

const struct link_map *mt_loader_module_at(const void *address)
{
    struct mt_loaded_span found;
    return mt_loader_find((uintptr_t)address, &found) ? found.module : NULL;
}

const struct link_map *mt_loader_own_module(void)
{
    return mt_loader_module_at((const void *)mt_loader_own_module);
}

const struct link_map *mt_loader_executable(void)
{
    const struct link_map *module = mt_loader_own_module();
    while (module->l_prev)
        module = module->l_prev;
    return module;
}

struct mt_loaded_span mt_loader_itself(void)
{
    struct mt_loaded_span loader = {0};
    mt_loader_find(_r_debug.r_brk, &loader);
    return loader;
}

uintptr_t mt_loader_first_stack_top(void)
{
    return (uintptr_t)__libc_stack_end;
}

char **mt_loader_arguments(void)
{
    return (char **)__libc_stack_end + 1;
}

char **mt_loader_first_environment(void)
{
    return mt_loader_arguments() + *(long *)__libc_stack_end + 1;
}
