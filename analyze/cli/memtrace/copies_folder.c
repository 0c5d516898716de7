#include "cli/memtrace/copies_folder.h"

#include "cli/memtrace/perf_maps.h"
#include "cli/memtrace/run_flags.h"
#include "common/copy_name.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_ROUNDS = 8 };

static char *make_folder(void)
{
    g_autofree char *made = g_dir_make_tmp("memtrace-copies-XXXXXX", NULL);
    return made ? g_canonicalize_filename(made, NULL) : NULL;
}

char *mt_copies_folder_make(struct mt_check_request *request)
{
    char *folder = make_folder();
    if (!folder)
        return NULL;
    const struct mt_check_config *config = &request->config;
    bool shows_clean_stacks = config->reachable || config->max_peak_bytes != MT_NO_LIMIT ||
                              config->max_retained_bytes != MT_NO_LIMIT;
    mt_run_flags_add(request->options, "copies", folder);
    mt_run_flags_add(request->options, "copy_programs", shows_clean_stacks ? "on" : "off");
    return folder;
}

char *mt_copies_folder_export(void)
{
    char *folder = make_folder();
    if (folder)
        g_setenv(MT_COPIES_VARIABLE, folder, true);
    return folder;
}

void mt_copies_folder_remove(char *folder)
{
    /* A process that outlives the command may still add to it. */
    for (int round = 0; folder && round < MOST_ROUNDS && rmdir(folder) < 0 && errno == ENOTEMPTY; round++) {
        g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
        for (const char *name; files && (name = g_dir_read_name(files));) {
            g_autofree char *path = g_build_filename(folder, name, NULL);
            mt_perf_maps_remove_listed(folder, name);
            unlink(path);
        }
    }
    g_free(folder);
}
