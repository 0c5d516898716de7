#include "tracer/modules.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/define.h"
#include "tracer/filter.h"
#include "tracer/maps.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum { MOST_MODULES = 1 << 15, MOST_BUILD_ID_BYTES = 64 };

/* `map` publishes `module`. Threads that meet a module at once may each list it. */
static struct slot {
    _Atomic(const void *) map;
    struct mt_loaded module;
} slots[MOST_MODULES];
static _Atomic size_t slot_count;
static const char being_filled;

struct link_map *mt_modules_link_map(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

struct path_search {
    uintptr_t address;
    struct mt_line *path;
};

static bool copy_if_holder(const struct mt_map *map, void *context)
{
    struct path_search *search = context;
    if (map->start <= search->address && search->address < map->end && map->path[0] == '/')
        mt_line_add(search->path, map->path);
    return map->end <= search->address;
}

void mt_modules_path(const struct link_map *map, char path[PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    struct mt_line line = mt_line_over(path, PATH_MAX);
    bool is_main = !map->l_name[0];
    /* With no AT_BASE the loader itself was run, and /proc/self/exe names it. */
    if (is_main && getauxval(AT_BASE)) {
        static char executable[PATH_MAX]; /* first asked for at start-up; after chroot there is no /proc */
        if (!executable[0])
            MT_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", executable, PATH_MAX - 1);
        mt_line_add(&line, executable);
    } else if (map->l_name[0] != '/') { /* relative to a folder that the program may have left */
        mt_maps_visit(copy_if_holder, &(struct path_search){(uintptr_t)map->l_ld, &line});
    }
    if (line.length > strlen(deleted) && strcmp(path + line.length - strlen(deleted), deleted) == 0)
        path[line.length - strlen(deleted)] = '\0';
    if (!line.length)
        mt_line_add(&line, is_main ? (const char *)getauxval(AT_EXECFN) : map->l_name);
}

static void find_build_id(const ElfW(Phdr) * segment, struct mt_module_facts *facts)
{
    size_t mask = segment->p_align == 8 ? 7 : 3;
    const char *at = (const char *)facts->bias + segment->p_vaddr, *end = at + segment->p_filesz;
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
        const char *content = at + ((sizeof *note + note->n_namesz + mask) & ~mask);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            content + note->n_descsz <= end && note->n_descsz <= MOST_BUILD_ID_BYTES &&
            memcmp(note + 1, "GNU", sizeof "GNU") == 0) {
            facts->build_id = content;
            facts->build_id_bytes = note->n_descsz;
        }
        at = content + ((note->n_descsz + mask) & ~mask);
    }
}

static void read_segments(const struct dl_find_object *found, struct mt_module_facts *facts)
{
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    if (!(facts->flags & MT_MODULE_MAIN)) {
        const ElfW(Ehdr) *elf = found->dlfo_map_start;
        if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
            elf->e_phoff + elf->e_phnum * sizeof *segments > MT_PAGE_BYTES)
            return;
        segments = (const ElfW(Phdr) *)((const char *)elf + elf->e_phoff);
        count = elf->e_phnum;
    }
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_NOTE) {
            find_build_id(segment, facts);
        } else if (segment->p_type == PT_LOAD) {
            facts->start = MT_MIN(facts->start, facts->bias + segment->p_vaddr);
            facts->end = MT_MAX(facts->end, facts->bias + segment->p_vaddr + segment->p_memsz);
        }
    }
}

static struct mt_loaded define(struct mt_stream *definitions, const struct dl_find_object *found)
{
    const struct link_map *map = found->dlfo_link_map;
    char path[PATH_MAX];
    mt_modules_path(map, path);
    struct mt_module_facts facts = {
        .flags = (map->l_name[0] ? 0 : MT_MODULE_MAIN) |
                 (map == mt_modules_link_map(slots) ? MT_MODULE_TRACER : 0),
        .bias = map->l_addr,
        .start = (uintptr_t)found->dlfo_map_start,
        .end = (uintptr_t)found->dlfo_map_end,
        .path = path,
    };
    read_segments(found, &facts);
    struct stat status = {0};
    if (!facts.build_id && MT_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0) {
        facts.file_bytes = (uint64_t)status.st_size;
        facts.mtime_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    }
    return (struct mt_loaded){mt_define_module(definitions, &facts), facts.bias, facts.start, facts.end};
}

static bool list(const void *map, const struct mt_loaded *module)
{
    for (size_t i = 0; i < MOST_MODULES; i++) {
        const void *vacant = NULL;
        if (slots[i].map || !atomic_compare_exchange_strong(&slots[i].map, &vacant, &being_filled))
            continue;
        size_t count = slot_count;
        while (count <= i && !atomic_compare_exchange_weak(&slot_count, &count, i + 1)) {
        }
        slots[i].module = *module;
        mt_filter_add((uintptr_t)map); /* so that its free takes the slow path */
        slots[i].map = map;
        return true;
    }
    return false;
}

static struct slot *slot_of(const void *map)
{
    for (size_t i = 0, count = slot_count; i < count; i++)
        if (slots[i].map == map)
            return &slots[i];
    return NULL;
}

int mt_modules_find(struct mt_stream *definitions, uintptr_t address, struct mt_loaded *module)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return -ENOENT;
    const struct slot *slot = slot_of(found.dlfo_link_map);
    *module = slot ? slot->module : define(definitions, &found);
    return slot || (module->id && list(found.dlfo_link_map, module)) ? 0 : -ENOSPC;
}

bool mt_modules_take(const void *block, struct mt_loaded *module)
{
    struct slot *slot = slot_of(block);
    if (!slot)
        return false;
    *module = slot->module;
    mt_filter_remove((uintptr_t)block);
    slot->map = NULL;
    return true;
}

const struct link_map *mt_modules_executable(void)
{
    const struct link_map *module = mt_modules_link_map((const void *)mt_modules_executable);
    while (module->l_prev)
        module = module->l_prev;
    return module;
}
