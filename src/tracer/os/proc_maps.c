#include "tracer/os/proc_maps.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/os/proc_files.h"
#include "tracer/state/after_fork.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

MT_KEPT_AFTER_FORK(executable);

/* start-end perms offset device inode path */
static struct mt_proc_mapping parse(const char *line)
{
    struct mt_proc_mapping map = {.start = mt_scan_number(&line, 16)};
    line++;
    map.end = mt_scan_number(&line, 16);
    line++;
    map.readable = line[0] == 'r';
    map.writable = line[1] == 'w';
    map.executable = line[2] == 'x';
    map.shared = line[3] == 's';
    for (int field = 0; field < 4; field++) {
        if (field == 3)
            map.inode = mt_scan_number(&line, 10);
        line = strchrnul(line, ' ');
        line += strspn(line, " ");
    }
    map.path = line;
    return map;
}

struct visit {
    bool (*visit)(const struct mt_proc_mapping *map, void *context);
    void *context;
};

static bool visit_line(const char *line, void *context)
{
    const struct visit *visit = context;
    struct mt_proc_mapping map = parse(line);
    return visit->visit(&map, visit->context);
}

int mt_proc_maps_visit(bool (*visit)(const struct mt_proc_mapping *map, void *context), void *context)
{
    return mt_proc_visit_lines("/proc/thread-self/maps", visit_line, &(struct visit){visit, context});
}

struct path_search {
    uintptr_t address;
    struct mt_line *path;
};

static bool copy_if_holder(const struct mt_proc_mapping *map, void *context)
{
    struct path_search *search = context;
    if (map->start <= search->address && search->address < map->end && map->path[0] == '/')
        mt_line_add(search->path, map->path);
    return map->end <= search->address;
}

static const char deleted[] = " (deleted)";

bool mt_proc_maps_is_deleted(const char *path)
{
    size_t length = strlen(path);
    return length > strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0;
}

bool mt_proc_maps_is_descriptor(const char *path)
{
    return strncmp(path, "/proc/", strlen("/proc/")) == 0 ||
           strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0;
}

void mt_proc_maps_module_path(const struct link_map *map, char path[PATH_MAX])
{
    struct mt_line line = mt_line_over(path, PATH_MAX);
    bool is_main = !map->l_name[0];
    /* With no AT_BASE the loader itself was run, and /proc/self/exe names it. */
    if (is_main && getauxval(AT_BASE)) {
        static char executable[PATH_MAX]; /* first asked for at start-up; after chroot there is no /proc */
        if (!executable[0])
            MT_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", executable, PATH_MAX - 1);
        mt_line_add(&line, executable);
    } else if (map->l_name[0] != '/' || mt_proc_maps_is_descriptor(map->l_name)) {
        /* The program may since have left that folder, or closed that descriptor. */
        mt_proc_maps_visit(copy_if_holder, &(struct path_search){(uintptr_t)map->l_ld, &line});
    }
    if (mt_proc_maps_is_deleted(path))
        path[line.length - strlen(deleted)] = '\0';
    if (!line.length)
        mt_line_add(&line, is_main ? (const char *)getauxval(AT_EXECFN) : map->l_name);
}
