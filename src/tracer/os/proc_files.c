#include "tracer/os/proc_files.h"

#include "common/line.h"
#include "common/syscall.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

const char *mt_proc_path(char path[MT_PROC_PATH_BYTES], const char *before, int number, const char *after)
{
    struct mt_line line = mt_line_over(path, MT_PROC_PATH_BYTES);
    mt_line_add(&line, before);
    mt_line_add_number(&line, (uint64_t)number, 10, 1);
    mt_line_add(&line, after);
    return path;
}

uint64_t mt_proc_pid_namespace(void)
{
    struct stat link = {0};
    MT_SYSCALL(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &link, 0);
    return link.st_ino;
}

const char *mt_proc_read(const char *path, char *text, size_t capacity)
{
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long got = fd < 0 ? 0 : MT_SYSCALL(SYS_read, fd, text, capacity - 1);
    text[MT_MAX(got, 0)] = '\0';
    if (fd >= 0)
        MT_SYSCALL(SYS_close, fd);
    return text;
}

uint64_t mt_proc_field(const char *text, const char *label, unsigned base)
{
    const char *at = strstr(text, label);
    if (!at)
        return 0;
    at += strlen(label);
    at += strspn(at, " \t");
    return mt_scan_number(&at, base);
}

int mt_proc_visit_lines(const char *path, bool (*visit)(const char *line, void *context), void *context)
{
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (int)fd;
    char buffer[2 * PATH_MAX];
    size_t held = 0;
    long got = 0;
    for (bool more = true;
         more && (got = MT_SYSCALL(SYS_read, fd, buffer + held, sizeof buffer - held)) > 0;) {
        char *line = buffer, *end = buffer + held + got;
        for (char *newline; more && (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            *newline = '\0';
            more = visit(line, context);
        }
        held = (size_t)(end - line);
        memmove(buffer, line, held);
    }
    MT_SYSCALL(SYS_close, fd);
    return got < 0 ? (int)got : 0;
}

int mt_proc_visit_numbers(const char *folder, bool (*visit)(int number, void *context), void *context)
{
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), got = 0;
    if (fd < 0)
        return (int)fd;
    _Alignas(struct dirent64) char entries[16 << 10] = "";
    for (bool more = true; more && (got = MT_SYSCALL(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        for (char *at = entries; more && at < entries + got; at += ((struct dirent64 *)at)->d_reclen) {
            const char *name = ((struct dirent64 *)at)->d_name;
            more = *name == '.' || visit((int)mt_scan_number(&name, 10), context);
        }
    }
    MT_SYSCALL(SYS_close, fd);
    return got < 0 ? (int)got : 0;
}
