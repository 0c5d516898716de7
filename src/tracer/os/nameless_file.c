#include "tracer/os/nameless_file.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/os/proc_maps.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct search {
    const struct link_map *map;
    char *link;
    bool is_nameless;
};

/* The program may have closed the descriptor, and its number may now be another file's. */
static bool leads_to(const char *link, const struct mt_proc_mapping *mapping)
{
    char target[PATH_MAX];
    struct stat status = {0};
    long length = MT_SYSCALL(SYS_readlinkat, AT_FDCWD, link, target, sizeof target);
    return length == (long)strlen(mapping->path) && memcmp(target, mapping->path, (size_t)length) == 0 &&
           MT_SYSCALL(SYS_newfstatat, AT_FDCWD, link, &status, 0) == 0 && status.st_ino == mapping->inode;
}

static bool find_link(const struct mt_proc_mapping *mapping, void *context)
{
    struct search *search = context;
    uintptr_t address = (uintptr_t)search->map->l_ld;
    if (mapping->end <= address)
        return true;
    if (mapping->start > address || !mt_proc_maps_is_deleted(mapping->path))
        return false;
    search->is_nameless = true;
    struct mt_line line = mt_line_over(search->link, MT_NAMELESS_LINK_BYTES);
    mt_line_add(&line, search->map->l_name[0] ? search->map->l_name : "/proc/self/exe");
    if (leads_to(search->link, mapping))
        return false;
    /* These links need no descriptor, but following one needs CAP_CHECKPOINT_RESTORE. */
    line = mt_line_over(search->link, MT_NAMELESS_LINK_BYTES);
    mt_line_add(&line, "/proc/self/map_files/");
    mt_line_add_number(&line, mapping->start, 16, 1);
    mt_line_add(&line, "-");
    mt_line_add_number(&line, mapping->end, 16, 1);
    if (!leads_to(search->link, mapping))
        search->link[0] = '\0';
    return false;
}

bool mt_nameless_file_find(const struct link_map *map, const char *path, char link[MT_NAMELESS_LINK_BYTES])
{
    static const char memfd[] = "/memfd:";
    struct search search = {.map = map, .link = link};
    link[0] = '\0';
    if (mt_proc_maps_is_descriptor(map->l_name) || strncmp(path, memfd, strlen(memfd)) == 0)
        mt_proc_maps_visit(find_link, &search);
    return search.is_nameless;
}
