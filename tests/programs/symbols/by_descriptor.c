/* by_descriptor HOW LIBRARY: loads a library through a descriptor and calls its main(). HOW has the words:
 *   memfd    load a copy in a memfd       deleted  delete the file first
 *   reused   before the call, let another memfd of the same name take the descriptor's number
 *   dev      use /dev/fd                  exec     run the file as a program instead */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static int memfd_with(const char *path)
{
    int copy = memfd_create("plugin", 0);
    sendfile(copy, open(path, O_RDONLY), NULL, 1 << 24);
    return copy;
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    const char *how = words[1], *file = words[2];
    int fd = strstr(how, "memfd") ? memfd_with(file) : open(file, O_RDONLY);
    if (strstr(how, "deleted"))
        unlink(file);
    if (strstr(how, "exec"))
        fexecve(fd, words, environ);
    char path[40];
    snprintf(path, sizeof path, strstr(how, "dev") ? "/dev/fd/%d" : "/proc/self/fd/%d", fd);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return 3;
    if (strstr(how, "reused"))
        dup2(memfd_with(words[0]), fd);
    return ((int (*)(void))dlsym(library, "main"))();
}
