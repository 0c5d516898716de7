#include "tracer/maps.h"

#include "common/line.h"
#include "common/syscall.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

/* start-end perms offset device inode path */
static struct mt_map parse(const char *line)
{
    struct mt_map map = {.start = mt_scan_number(&line, 16)};
    line++;
    map.end = mt_scan_number(&line, 16);
    line++;
    map.readable = line[0] == 'r';
    map.writable = line[1] == 'w';
    map.shared = line[3] == 's';
    for (int field = 0; field < 4; field++) {
        line = strchrnul(line, ' ');
        line += strspn(line, " ");
    }
    map.path = line;
    return map;
}

int mt_maps_visit(bool (*visit)(const struct mt_map *map, void *context), void *context)
{
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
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
            struct mt_map map = parse(line);
            more = visit(&map, context);
        }
        held = (size_t)(end - line);
        memmove(buffer, line, held);
    }
    MT_SYSCALL(SYS_close, fd);
    return got < 0 ? (int)got : 0;
}
