/* A C program loads a C++ plugin that throws. There was no operator new or C++ runtime at start-up. */
#include "keep.h"

#include <dlfcn.h>

int main(void)
{
    void *plugin = dlopen("libcxx_plugin.so", RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    ((void (*)(void))dlsym(plugin, "throw_and_catch"))();
    return ok();
}
