#include "cli/memtrace/perf_maps.h"

#include "cli/memtrace/command.h"
#include "common/code_file_names.h"

#include <errno.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A zombie has no executable. */
static bool is_running(int pid)
{
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", pid);
    return access(executable, F_OK) == 0 || errno == EACCES;
}

void mt_perf_maps_remove_listed(const char *folder, const char *name)
{
    if (!g_str_has_prefix(name, MT_PERF_MAP_PREFIX))
        return;
    int pid = (int)g_ascii_strtoull(name + strlen(MT_PERF_MAP_PREFIX), NULL, 10);
    g_autofree char *link = g_build_filename(folder, name, NULL), *inode = g_file_read_link(link, NULL);
    char path[MT_CODE_FILE_NAME_BYTES];
    struct stat map;
    if (!inode || lstat(mt_perf_map_path(path, pid), &map) < 0 ||
        map.st_ino != g_ascii_strtoull(inode, NULL, 10))
        return;
    if (is_running(pid))
        mt_command_say("pid %d still runs, so %s stays; reports take its names from there", pid, path);
    else
        unlink(path);
}
