#include "tracer/leaks/kernel_roots.h"

#include "common/syscall.h"
#include "tracer/os/proc_files.h"
#include "tracer/state/after_fork.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

static MT_THREAD_LOCAL stack_t signal_stack;

MT_KEPT_AFTER_FORK(signal_stack);

void mt_kernel_roots_note_signal_stack(void)
{
    MT_SYSCALL(SYS_sigaltstack, NULL, &signal_stack);
}

static void mark_value(struct mt_marker *marker, uint64_t value)
{
    struct mt_indexed_block *block = mt_block_index_find(marker->index, value);
    if (block)
        mt_marker_block(marker, block);
}

/* "tfd: 4 events: 19 data: 55d0c3a012a0 ..." */
static bool mark_epoll_item(const char *line, void *marker)
{
    mark_value(marker, mt_proc_field(line, " data:", 16));
    return true;
}

static bool mark_descriptor(int fd, void *marker)
{
    char path[MT_PROC_PATH_BYTES], target[32] = "";
    MT_SYSCALL(SYS_readlinkat, AT_FDCWD, mt_proc_path(path, "/proc/thread-self/fd/", fd, ""), target,
               sizeof target - 1);
    if (strcmp(target, "anon_inode:[eventpoll]") == 0)
        mt_proc_visit_lines(mt_proc_path(path, "/proc/thread-self/fdinfo/", fd, ""), mark_epoll_item, marker);
    return true;
}

/* "signal: 14/000055d0c3a012a0" */
static bool mark_timer(const char *line, void *marker)
{
    if (strstr(line, "signal:") == line)
        mark_value(marker, mt_proc_field(line, "/", 16));
    return true;
}

void mt_kernel_roots_mark(struct mt_marker *marker)
{
    mt_proc_visit_numbers("/proc/thread-self/fd", mark_descriptor, marker);
    mt_proc_visit_lines("/proc/self/timers", mark_timer, marker);
    /* A request stays in its ring until the slot is used again. */
    const struct mt_region *region = marker->readable->regions.items;
    for (size_t i = 0; i < marker->readable->regions.count; i++, region++)
        if (region->is_io_uring)
            mt_marker_range(marker, (struct mt_range){region->start, region->end});
}
