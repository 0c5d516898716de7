#include "tracer/fault.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/aside.h"
#include "tracer/tracer.h"

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>

enum { MOST_WAIT_MS = 100 };

static struct stat first_stderr;
static _Atomic uint64_t latest_fault;

void mt_fault_start(void)
{
    MT_SYSCALL(SYS_fstat, STDERR_FILENO, &first_stderr);
}

static void write_without_signal(const char *text, size_t bytes)
{
    /* A full pipe that nobody reads must not stop the program. */
    if (MT_SYSCALL(SYS_poll, (&(struct pollfd){STDERR_FILENO, POLLOUT, 0}), 1, MOST_WAIT_MS) == 0)
        return;
    uint64_t pending = 0;
    MT_SYSCALL(SYS_rt_sigpending, &pending, sizeof pending);
    long rc = MT_SYSCALL(SYS_write, STDERR_FILENO, text, bytes);
    if (rc != -EPIPE && rc != -EFBIG)
        return;
    uint64_t raised = UINT64_C(1) << ((rc == -EPIPE ? SIGPIPE : SIGXFSZ) - 1);
    struct timespec no_wait = {0};
    if (!(pending & raised))
        MT_SYSCALL(SYS_rt_sigtimedwait, &raised, NULL, &no_wait, sizeof raised);
}

bool mt_fault_is_first_stderr(int fd)
{
    struct stat now = {0};
    return MT_SYSCALL(SYS_fstat, fd, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

void mt_say(const char *piece, ...)
{
    if (!mt_fault_is_first_stderr(STDERR_FILENO))
        return;
    char buffer[PATH_MAX + 512];
    struct mt_line line = mt_line_over(buffer, sizeof buffer);
    mt_line_add(&line, "memtrace: ");
    va_list pieces;
    va_start(pieces, piece);
    for (; piece; piece = va_arg(pieces, const char *))
        mt_line_add_printable(&line, piece, strlen(piece));
    va_end(pieces);
    buffer[line.length] = '\n';
    write_without_signal(buffer, line.length + 1);
}

const char *mt_fault_words(int code)
{
    const char *words = code == -ESTALE ? "Another file has taken its place" : strerrordesc_np(-code);
    return words ? words : "Unknown error";
}

void mt_fault_note(enum mt_fault fault, int code)
{
    latest_fault = mt_fault_pack(fault, -code);
}

static bool is_first(mt_guarded *word, uint64_t fault)
{
    uint64_t none = mt_guard(MT_FAULT_NONE);
    return *word == none && atomic_compare_exchange_strong(word, &none, mt_guard(fault));
}

static void say_loss(void *argument)
{
    static const char *const actions[] = {
        [MT_FAULT_NONE] = "cannot write ",
        [MT_FAULT_GROW] = "cannot extend ",
        [MT_FAULT_REOPEN] = "cannot reopen ",
        [MT_FAULT_MAP] = "cannot map ",
        [MT_FAULT_MEMORY] = "cannot get memory to record ",
        [MT_FAULT_NESTED] = "signal handlers are nested too deeply to record ",
    };
    uint64_t fault = *(uint64_t *)argument;
    mt_say(actions[fault & 0xff], mt_tracer.run.path, ": ", mt_fault_words(-(int)(fault >> 8)),
           "; the program goes on, and events are being lost", NULL);
}

void mt_fault_count(mt_guarded *counter)
{
    uint64_t fault = latest_fault ? latest_fault : mt_fault_pack(MT_FAULT_MEMORY, ENOMEM);
    mt_guarded_add(counter, 1);
    if (mt_tracer.status)
        is_first(&mt_tracer.status->fault, fault);
    if (is_first(&mt_tracer.header->fault, fault) && !mt_tracer.header->said_gone)
        mt_aside_run(say_loss, &fault);
}
