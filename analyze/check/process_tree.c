#include "check/process_tree.h"

#include "common/process_rules.h"

#include <signal.h>
#include <stdlib.h>

enum { MOST_GENERATIONS = 64 };

static const struct mt_image *image_of(const struct mt_map *images, int pid)
{
    return mt_map_pointer(mt_map_get(images, (uint64_t)pid));
}

void mt_process_tree_init(struct mt_process_tree *processes, const struct mt_trace *trace)
{
    *processes = (struct mt_process_tree){.trace = trace};
    for (guint i = 0; i < trace->images->len; i++) {
        const struct mt_image *image = trace->images->pdata[i];
        *mt_map_claim(&processes->last_images, (uint64_t)image->pid) = (uintptr_t)image;
    }
}

void mt_process_tree_clear(struct mt_process_tree *processes)
{
    mt_map_clear(&processes->last_images);
}

/* Groups are not recorded. A leader and its descendants stand for one. */
static bool is_in_group(const struct mt_process_tree *processes, const struct mt_image *image, int64_t leader)
{
    for (unsigned i = 0; image && i < MOST_GENERATIONS;
         i++, image = image_of(&processes->last_images, image->parent_pid))
        if (image->pid == leader || image->parent_pid == leader)
            return true;
    return false;
}

/* Any other signal may have been handled, so it counts only if the process recorded
 * nothing afterwards. */
static bool asks_to_end(uint64_t signal)
{
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGQUIT;
}

bool mt_process_tree_was_killed(const struct mt_process_tree *processes, const struct mt_image *image)
{
    for (guint i = 0; i < processes->trace->kills->len; i++) {
        const struct mt_trace_kill *kill = &g_array_index(processes->trace->kills, struct mt_trace_kill, i);
        bool aimed = kill->target > 0
                         ? kill->target == image->pid
                         : is_in_group(processes, image, kill->target ? -kill->target : kill->sender);
        if (aimed && kill->sender != image->pid &&
            (asks_to_end(kill->signal) || kill->time_ns >= image->end_ns))
            return true;
    }
    return false;
}

bool mt_process_tree_parent_passed(const struct mt_process_tree *processes, const struct mt_image *image)
{
    const struct mt_image *parent =
        mt_map_pointer(mt_map_get(&processes->trace->by_number, image->parent_number));
    return parent && parent->state == MT_STATE_EXIT && parent->exit_status == 0 &&
           parent->end_ns >= image->end_ns &&
           !mt_map_get(&processes->trace->unreaped, mt_map_pair(parent->number, (uint32_t)image->pid));
}

bool mt_process_tree_would_judge(const char *path, const char *typed, const struct mt_config *rules)
{
    /* A path that is still relative is taken for the user's program. */
    g_autofree char *resolved = g_path_is_absolute(path) ? realpath(path, NULL) : NULL;
    struct mt_candidate candidate = {.executable = resolved ? resolved : path, .started_as = typed};
    return mt_process_rules_wants(rules, &candidate);
}

bool mt_process_tree_was_signalled_to_end(const struct mt_process_tree *processes, int pid)
{
    for (guint i = 0; i < processes->trace->kills->len; i++) {
        const struct mt_trace_kill *kill = &g_array_index(processes->trace->kills, struct mt_trace_kill, i);
        if (kill->target == pid && asks_to_end(kill->signal))
            return true;
    }
    return false;
}
