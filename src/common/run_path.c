#include "common/run_path.h"

#include "common/syscall.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static unsigned days_in_month(unsigned year, unsigned month)
{
    static const unsigned char days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* In UTC, by hand: even gmtime() loads the time zone, which allocates. */
static void add_time(struct mt_line *path, uint64_t unix_seconds)
{
    uint64_t day = unix_seconds / 86400, second = unix_seconds % 86400;
    unsigned year = 1970, month = 0;
    while (day >= days_in_month(year, month)) {
        day -= days_in_month(year, month);
        month = (month + 1) % 12;
        year += month == 0;
    }
    mt_line_add_number(path, year * 10000 + (month + 1) * 100 + day + 1, 10, 8);
    mt_line_add(path, "-");
    mt_line_add_number(path, second / 3600 * 10000 + second / 60 % 60 * 100 + second % 60, 10, 6);
}

static void add_pattern(struct mt_line *path, const char *pattern, const char *program, pid_t pid,
                        uint64_t unix_seconds)
{
    for (const char *at = pattern; *at; at++) {
        if (at[0] != '%' || !at[1] || !strchr("pet%", at[1])) {
            mt_line_add_span(path, at, 1);
            continue;
        }
        at++;
        if (*at == 'p')
            mt_line_add_number(path, (uint64_t)pid, 10, 1);
        else if (*at == 'e')
            mt_line_add_printable(path, program, strnlen(program, 128));
        else if (*at == 't')
            add_time(path, unix_seconds);
        else
            mt_line_add(path, "%");
    }
}

static void end_in_slash(struct mt_line *path)
{
    if (path->text[path->length - 1] != '/')
        mt_line_add(path, "/");
}

int mt_run_path_expand(const char *out, const char *program, pid_t pid, uint64_t unix_seconds,
                       struct mt_line *path)
{
    const char *slash = strrchr(program, '/');
    program = slash ? slash + 1 : program;
    if (out[0] != '/') {
        long bytes = MT_SYSCALL(SYS_getcwd, path->text, path->capacity);
        if (bytes < 0)
            return (int)bytes;
        path->length = (size_t)bytes - 1;
        end_in_slash(path);
    }
    add_pattern(path, out, program, pid, unix_seconds);
    struct stat status = {0};
    if (path->text[path->length - 1] == '/' ||
        (MT_SYSCALL(SYS_newfstatat, AT_FDCWD, path->text, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISDIR(status.st_mode))) {
        end_in_slash(path);
        add_pattern(path, "memtrace-%e-%t-%p.bin", program, pid, unix_seconds);
    }
    return path->cut ? -ENAMETOOLONG : 0;
}

void mt_run_path_divert(const char *taken, pid_t pid, unsigned attempt, struct mt_line *path)
{
    const char *ending = strrchr(taken, '.');
    if (!ending || strchr(ending, '/'))
        ending = taken + strlen(taken);
    mt_line_add_span(path, taken, (size_t)(ending - taken));
    mt_line_add(path, ".");
    mt_line_add_number(path, (uint64_t)pid, 10, 1);
    if (attempt > 1) {
        mt_line_add(path, "-");
        mt_line_add_number(path, attempt, 10, 1);
    }
    mt_line_add(path, ending);
}
