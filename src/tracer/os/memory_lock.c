#include "tracer/os/memory_lock.h"

#include "common/line.h"
#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/libc/loader.h"
#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"
#include "tracer/os/proc_maps.h"
#include "tracer/state/tracer.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum action { MEASURE, UNLOCK_OWN, LOCK_PROGRAMS };

struct request {
    int flags, result;
};

struct survey {
    int flags;
    enum action action;
    struct mt_range module; /* the tracer's library, most of which is untouched tables */
    char trace_path[PATH_MAX];
    uint64_t program_bytes;
};

static bool find_trace(const struct mt_proc_mapping *map, void *context)
{
    struct survey *survey = context;
    uintptr_t header = (uintptr_t)mt_tracer.header;
    struct mt_line line = mt_line_over(survey->trace_path, sizeof survey->trace_path);
    if (map->start <= header && header < map->end)
        mt_line_add(&line, map->path);
    return map->end <= header;
}

static void act(struct survey *survey, uintptr_t start, uintptr_t end, bool is_own)
{
    if (start >= end)
        return;
    if (survey->action == MEASURE && !is_own)
        survey->program_bytes += end - start;
    if (survey->action == UNLOCK_OWN && is_own)
        MT_SYSCALL(SYS_munlock, start, end - start);
    /* mlockall() too passes over what cannot be made resident, such as guard pages. */
    if (survey->action == LOCK_PROGRAMS && !is_own)
        MT_SYSCALL(SYS_mlock2, start, end - start, survey->flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
}

/* The kernel joins neighbouring mappings, so one line may have parts of both. */
static bool visit(const struct mt_proc_mapping *map, void *context)
{
    struct survey *survey = context;
    if (map->shared && survey->trace_path[0] && strcmp(map->path, survey->trace_path) == 0) {
        act(survey, map->start, map->end, true);
        return true;
    }
    for (uintptr_t at = map->start; at < map->end;) {
        struct mt_range own = mt_memory_next_region(at);
        if (survey->module.end > at && survey->module.start < own.start)
            own = survey->module;
        act(survey, at, MT_MIN(own.start, map->end), false);
        act(survey, MT_MAX(own.start, at), MT_MIN(own.end, map->end), true);
        at = own.end;
    }
    return true;
}

static void sweep(struct survey *survey, enum action action)
{
    survey->action = action;
    mt_proc_maps_visit(visit, survey);
}

static bool fits_limit(struct survey *survey)
{
    struct rlimit limit = {0};
    MT_SYSCALL(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    sweep(survey, MEASURE);
    return survey->program_bytes <= limit.rlim_cur;
}

/* Without /proc the program's mappings are unknown, so all are locked and the tracer's then let go. */
static long lock_blindly(const struct survey *survey)
{
    long rc = MT_SYSCALL(SYS_mlockall, survey->flags);
    for (struct mt_range own = mt_memory_next_region(0); rc == 0 && own.start < own.end;
         own = mt_memory_next_region(own.end))
        MT_SYSCALL(SYS_munlock, own.start, own.end - own.start);
    return rc;
}

static long lock_current(int flags)
{
    struct mt_loaded_span library = {0};
    mt_loader_find((uintptr_t)lock_current, &library);
    struct survey survey = {flags, .module = {library.start, mt_page_round_up(library.end)}};
    if (mt_proc_maps_visit(find_trace, &survey) < 0)
        return lock_blindly(&survey);
    /* The kernel judges the flags and the privilege, and makes nothing resident. */
    long rc = MT_SYSCALL(SYS_mlockall, flags | MCL_ONFAULT);
    if (rc == 0)
        sweep(&survey, UNLOCK_OWN);
    else if (rc != -ENOMEM || !fits_limit(&survey))
        return rc;
    else if (!(flags & MCL_FUTURE) && mt_memory_is_future_locked())
        MT_SYSCALL(SYS_munlockall); /* the only other way to end MCL_FUTURE */
    if (flags & MCL_FUTURE)
        MT_SYSCALL(SYS_mlockall, flags & ~MCL_CURRENT);
    sweep(&survey, LOCK_PROGRAMS);
    return 0;
}

static void lock_on_private_stack(void *argument)
{
    struct request *request = argument;
    if (request->flags & MCL_FUTURE)
        mt_memory_expect_future_locked();
    request->result = (int)(request->flags & MCL_CURRENT ? lock_current(request->flags)
                                                         : MT_SYSCALL(SYS_mlockall, request->flags));
}

int mt_memory_lock_all(int flags)
{
    struct request request = {flags, -ENOMEM};
    mt_private_stack_run(lock_on_private_stack, &request);
    return request.result;
}
