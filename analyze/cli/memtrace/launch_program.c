/* launch_program.c: finds the program to run. */
#include "cli/memtrace/launch_private.h"

#include <errno.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

static int check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EACCES;
    return access(path, X_OK) < 0 ? -errno : 0;
}

int mt_program_find(const char *name, char **path)
{
    *path = strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name);
    return *path ? check_runnable(*path) : -ENOENT;
}
