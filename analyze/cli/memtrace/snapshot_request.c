#include "cli/memtrace/snapshot_request.h"

#include "cli/memtrace/wake_process.h"
#include "trace/running.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

enum {
    NAP_US = 2000,
    NAPS_BEFORE_WAKING = 25,
    NAPS_BETWEEN_WAKINGS = 150,
    MOST_NAPS = 2500,
    TRIES_FOR_TOTALS = 3
};

struct request {
    struct mt_snapshot_request *shared;
    const struct mt_trace *trace;
    const struct mt_image *image;
    uint32_t ticket;
    int wake_rc;
};

void mt_snapshot_request_take_turn(const struct mt_run_control *control)
{
    /* Far from the bytes whose locks show who is alive. */
    struct flock turn = {.l_type = F_WRLCK, .l_start = INT64_C(1) << 62, .l_len = 1};
    fcntl(control->fd, F_OFD_SETLKW, &turn);
}

static bool is_alive(const struct request *request)
{
    return mt_running_process(&request->trace->file, request->image);
}

static uint32_t copy_word(const struct request *request)
{
    return mt_trace_snapshot_copy(request->trace, request->image);
}

/* A signal can cut a sleep short, so it is only for where ptrace is refused. */
static void wake(struct request *request)
{
    const struct mt_image *image = request->image;
    pid_t pid = mt_running_visible_pid(&request->trace->file, image);
    bool is_first = !request->wake_rc;
    request->wake_rc =
        pid ? mt_wake_by_ptrace(pid, image->wake_address, request->trace->file.header.run_id) : -ENOENT;
    if (is_first && (request->wake_rc == -EPERM || request->wake_rc == -ENOSYS) &&
        image->options & MT_OPTION_SNAPSHOT)
        kill(pid, SIGURG);
}

static int explain_silence(const struct request *request, struct mt_error *err)
{
    int pid = request->image->pid;
    if (request->wake_rc == -EBUSY)
        return mt_fail(err, -EBUSY, "process %d is stopped; let it go on first", pid);
    if (request->wake_rc == -ENOENT)
        return mt_fail(err, -ETIMEDOUT,
                       "process %d does not allocate, and is out of sight; run this in its container", pid);
    if (request->wake_rc && request->wake_rc != -EAGAIN)
        return mt_fail(
            err, -ETIMEDOUT,
            "process %d does not answer, and ptrace cannot wake it (%s); run this as root, outside any "
            "debugger, or while the process allocates",
            pid, g_strerror(-request->wake_rc));
    return mt_fail(err, -ETIMEDOUT, "process %d does not answer; it may be unable to start a thread", pid);
}

static int await_claim(struct request *request, struct mt_error *err)
{
    uint64_t wanted = mt_snapshot_ticket(request->ticket, request->image->number);
    request->shared->wanted = wanted;
    for (unsigned naps = 0; request->shared->wanted == wanted; g_usleep(NAP_US)) {
        if (is_alive(request) && naps < MOST_NAPS && request->wake_rc != -EBUSY) {
            if (!mt_snapshot_copy_is_running(copy_word(request)) &&
                naps++ % NAPS_BETWEEN_WAKINGS == NAPS_BEFORE_WAKING)
                wake(request);
        } else if (atomic_compare_exchange_strong(&request->shared->wanted, &(uint64_t){wanted}, 0)) {
            return is_alive(request) ? explain_silence(request, err) : -ESRCH;
        }
    }
    return 0;
}

/* The copy gives the outcome before it ends, so that is read last. */
static int await_outcome(const struct request *request, struct mt_error *err)
{
    for (;; g_usleep(NAP_US)) {
        bool has_died = copy_word(request) & MT_COPY_DIED, has_ended = !is_alive(request);
        uint64_t outcome = request->shared->outcome;
        uint32_t failure = (uint32_t)outcome - 1;
        if (outcome >> 32 == request->ticket)
            return failure ? mt_fail(err, -EIO, "process %d could not take a snapshot: %s",
                                     request->image->pid, mt_snapshot_failure_text(failure))
                           : 0;
        if (has_died)
            return mt_fail(
                err, -EINTR,
                "the copy of process %d that was taking the snapshot was killed, perhaps for lack of "
                "memory; the process itself is untouched",
                request->image->pid);
        if (has_ended)
            return -ESRCH;
    }
}

int mt_snapshot_request(const struct mt_run_control *control, const struct mt_trace *trace,
                        const struct mt_image *image, const char *name, struct mt_error *err)
{
    if (!image->wake_address)
        return mt_fail(err, -ENOTSUP, "process %d is traced by an older release, which has no snapshots",
                       image->pid);
    struct request request = {&control->header->snapshot_request, trace, image, 0, 0};
    request.shared->wanted = 0; /* that of a command that was killed */
    g_strlcpy(request.shared->name, name, sizeof request.shared->name);
    /* The copy that reads the totals is ended if it finds the allocator locked. */
    int tries = image->options & MT_OPTION_SNAPSHOT ? 1 : TRIES_FOR_TOTALS, rc = -EINTR;
    while (rc == -EINTR && tries-- > 0) {
        request.ticket = g_random_int() | 1;
        rc = await_claim(&request, err);
        rc = rc < 0 ? rc : await_outcome(&request, err);
    }
    return rc == -ESRCH ? mt_fail(err, rc, "process %d ended before it had taken a snapshot", image->pid)
                        : rc;
}
