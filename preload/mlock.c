/* mlock.c: the hook that keeps the tracer's memory out of the program's mlockall(). */
#include "hook.h"

#include "tracer/os/memory_lock.h"

#include <errno.h>
#include <sys/mman.h>

MT_EXPORT int mlockall(int flags)
{
    mt_next_start();
    mt_tracer_is_tracing(); /* a child of a raw clone() first lets go of its parent's part of the trace */
    int rc = mt_memory_lock_all(flags);
    if (rc == 0)
        return 0;
    errno = -rc;
    return -1;
}
