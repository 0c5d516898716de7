#include "tracer/os/message.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/libc/libc.h"
#include "tracer/state/after_fork.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>

enum { MOST_WAIT_NS = 100000000 };

static struct stat first_stderr;

MT_KEPT_AFTER_FORK(first_stderr);

void mt_message_start(void)
{
    MT_SYSCALL(SYS_fstat, STDERR_FILENO, &first_stderr);
}

static void write_without_signal(const char *text, size_t bytes)
{
    /* A full pipe that nobody reads must not stop the program. */
    struct pollfd wanted = {STDERR_FILENO, POLLOUT, 0};
    if (MT_SYSCALL(SYS_ppoll, &wanted, 1, &(struct timespec){.tv_nsec = MOST_WAIT_NS}, NULL) == 0)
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

bool mt_message_is_first_stderr(int fd)
{
    struct stat now = {0};
    return MT_SYSCALL(SYS_fstat, fd, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

void mt_say(const char *piece, ...)
{
    if (!mt_message_is_first_stderr(STDERR_FILENO))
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

const char *mt_message_error_text(int code)
{
    return code == -ESTALE ? "Another file has taken its place" : mt_libc_error_text(code);
}
