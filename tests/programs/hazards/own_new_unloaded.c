/* A plugin that replaces new and delete is unloaded, and then another plugin uses them. */
#include "keep.h"

#include <dlfcn.h>

static void call(const char *library, const char *function)
{
    void *plugin = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    ((void (*)(void))dlsym(plugin, function))();
    CHECK(dlclose(plugin) == 0);
}

int main(void)
{
    call("libown_new.so", "use_own_new");
    call("libdelete_all.so", "new_and_delete");
    return ok();
}
