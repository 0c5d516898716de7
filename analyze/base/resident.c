#include "base/resident.h"

#include "common/page_size.h"

#include <glib.h>

/* A main thread that has ended shows no memory, so each thread is asked until one does. */
uint64_t mt_resident_bytes(pid_t pid)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(tasks, 0, NULL);
    uint64_t pages = 0;
    for (const char *tid; folder && !pages && (tid = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(tasks, tid, "statm", NULL);
        g_autofree char *text = NULL;
        const char *second = g_file_get_contents(path, &text, NULL, NULL) ? strchr(text, ' ') : NULL;
        pages = second ? g_ascii_strtoull(second, NULL, 10) : 0;
    }
    return pages * mt_page_bytes();
}
