/* selection.c: applies --pid, --exe and --thread. */
#include "base/choices.h"
#include "model/runs.h"
#include "replay/replay.h"

#include <fnmatch.h>

/* A name such as "[worker]" is also its own pattern. */
static bool matches(const char *glob, const char *text)
{
    return fnmatch(glob, text, 0) == 0 || g_str_equal(glob, text);
}

static bool path_matches(const char *glob, const char *path)
{
    const char *slash = strrchr(path, '/');
    return matches(glob, path) || (slash && matches(glob, slash + 1));
}

/* The executable's path has its links resolved, as in python3.11, so the name that was typed matches too. */
static bool is_wanted(const struct mt_image *image, const struct mt_query *query)
{
    const char *glob = query->exe_glob, *typed = image->command->pdata[0];
    return (!query->pid || query->pid == image->pid) &&
           (!glob || path_matches(glob, image->executable) || (typed && path_matches(glob, typed)));
}

static int fail_selection(const struct mt_runs *runs, const struct mt_query *query, struct mt_error *err)
{
    g_autoptr(GPtrArray) choices = mt_choices_new();
    for (guint t = 0; t < runs->traces->len; t++) {
        const GPtrArray *images = mt_runs_trace(runs, t)->images;
        for (guint i = 0; i < images->len; i++) {
            const struct mt_image *image = images->pdata[i];
            g_autofree char *name = g_path_get_basename(image->executable);
            if (query->pid && image->group)
                mt_choices_add(choices, "%" G_GUINT64_FORMAT " merged ones with no pid (%s)",
                               image->group->facts.images, name);
            else if (query->pid)
                mt_choices_add(choices, "%d (%s)", image->pid, name);
            else
                mt_choices_add(choices, "%s", name);
        }
    }
    if (!query->pid)
        return mt_choices_fail(err, "--exe", query->exe_glob, "no process matches", "programs", choices);
    g_autofree char *pid = g_strdup_printf("%d", query->pid);
    return mt_choices_fail(err, "--pid", pid,
                           query->exe_glob ? "no process matches this and --exe" : "no process matches",
                           "processes", choices);
}

int mt_select_images(const struct mt_runs *runs, const struct mt_query *query, GPtrArray **out,
                     struct mt_error *err)
{
    g_autoptr(GPtrArray) selection = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    bool any = false;
    for (guint t = 0; t < runs->traces->len; t++) {
        const GPtrArray *images = mt_runs_trace(runs, t)->images;
        GPtrArray *wanted = g_ptr_array_new();
        for (guint i = 0; i < images->len; i++)
            if (is_wanted(images->pdata[i], query))
                g_ptr_array_add(wanted, images->pdata[i]);
        g_ptr_array_add(selection, wanted);
        any |= wanted->len > 0;
    }
    if (!any && (query->pid || query->exe_glob))
        return fail_selection(runs, query, err);
    *out = g_steal_pointer(&selection);
    return 0;
}

void mt_select_threads(const GArray *threads, const char *glob, struct mt_map *serials, GPtrArray *choices)
{
    for (guint i = 0; i < threads->len; i++) {
        const struct mt_replay_thread *thread = &g_array_index(threads, struct mt_replay_thread, i);
        g_autofree char *tid = g_strdup_printf("%" G_GUINT64_FORMAT, thread->tid);
        if (matches(glob, thread->name) || matches(glob, tid))
            *mt_map_claim(serials, thread->serial) = true;
        mt_choices_add(choices, "%s (%s)", thread->name, tid);
    }
}
