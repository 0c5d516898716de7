/* launch_program.c: finds the program to run, and what would keep the loader from preloading into it. */
#include "cli/memtrace/launch_private.h"

#include "symbols/elf_file.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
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

static bool gains_privileges(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) < 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)) ||
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

/* The path after "#!", or NULL. */
static char *interpreter_of(const char *path)
{
    char line[256];
    FILE *file = fopen(path, "re");
    bool is_script = file && fgets(line, sizeof line, file) && g_str_has_prefix(line, "#!");
    if (file)
        fclose(file);
    if (!is_script)
        return NULL;
    const char *start = g_strchug(line + 2);
    return g_strndup(start, strcspn(start, " \t\n"));
}

enum mt_obstacle mt_program_obstacle(const char *path)
{
    g_autofree char *interpreter = interpreter_of(path);
    const char *binary = interpreter ? interpreter : path;
    struct stat status;
    Elf *elf = mt_elf_open(binary, &status);
    bool is_static = elf && mt_elf_is_static_program(elf);
    elf_end(elf);
    if (is_static)
        return MT_OBSTACLE_STATIC;
    return gains_privileges(binary) ? MT_OBSTACLE_SETUID : 0;
}
