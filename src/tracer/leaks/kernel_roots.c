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

struct collection {
    struct mt_array *values;
    int rc;
};

static bool add_value(struct collection *collection, uint64_t value)
{
    uintptr_t *place = value ? mt_array_push(collection->values, sizeof *place) : NULL;
    if (place)
        *place = value;
    else if (value)
        collection->rc = -ENOMEM;
    return true;
}

/* "tfd: 4 events: 19 data: 55d0c3a012a0 ..." */
static bool add_epoll_item(const char *line, void *collection)
{
    return add_value(collection, mt_proc_field(line, " data:", 16));
}

static bool add_descriptor(int fd, void *collection)
{
    char path[MT_PROC_PATH_BYTES], target[32] = "";
    MT_SYSCALL(SYS_readlinkat, AT_FDCWD, mt_proc_path(path, "/proc/thread-self/fd/", fd, ""), target,
               sizeof target - 1);
    if (strcmp(target, "anon_inode:[eventpoll]") == 0)
        mt_proc_visit_lines(mt_proc_path(path, "/proc/thread-self/fdinfo/", fd, ""), add_epoll_item,
                            collection);
    return true;
}

/* "signal: 14/000055d0c3a012a0" */
static bool add_timer(const char *line, void *collection)
{
    return strstr(line, "signal:") != line || add_value(collection, mt_proc_field(line, "/", 16));
}

int mt_kernel_roots_collect(struct mt_array *values)
{
    struct collection collection = {values, 0};
    mt_proc_visit_numbers("/proc/thread-self/fd", add_descriptor, &collection);
    mt_proc_visit_lines("/proc/self/timers", add_timer, &collection);
    return collection.rc;
}

void mt_kernel_roots_mark(struct mt_marker *marker, const struct mt_array *values)
{
    marker->source = (struct mt_root_source){.kind = MT_ROOT_KERNEL};
    for (size_t i = 0; i < values->count; i++)
        mt_marker_value(marker, ((const uintptr_t *)values->items)[i]);
    /* A request stays in its ring until the slot is used again. */
    const struct mt_region *region = marker->heap.readable->regions.items;
    for (size_t i = 0; i < marker->heap.readable->regions.count; i++, region++)
        if (region->is_io_uring)
            mt_marker_range(marker, (struct mt_range){region->start, region->end});
}
