#include "tracer/stack/modules.h"

#include "common/syscall.h"
#include "tracer/live/free_filter.h"
#include "tracer/os/nameless_file.h"
#include "tracer/os/proc_maps.h"
#include "tracer/os/slot_list.h"
#include "tracer/output/definitions.h"
#include "tracer/output/file_copies.h"
#include "tracer/stack/lossy_map.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <fcntl.h>
#include <sys/stat.h>

/* With the path, it must fit in a chunk. A file with a longer id is known by its size and time instead. */
enum { MOST_BUILD_ID_BYTES = 8000 };

enum { FIRST_BITS = 8, MOST_BITS = 20, BEING_FILLED = 1, IS_LISTED = 1 };

/* A slot's key is a link_map, and publishes the entry of `modules` with the same index. Threads that meet a
 * module at once may each list it. */
static struct mt_slot_list known;
static struct mt_loaded modules[MT_MOST_SLOTS / 2]; /* static size counts against the program's RLIMIT_AS */

static struct mt_lossy_map unloaded; /* from identity to id; started at the first unload */

void (*mt_modules_on_new)(const struct mt_loaded_span *module, struct mt_module_facts *facts);

MT_KEPT_AFTER_FORK(unloaded, known, modules, mt_modules_on_new);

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

static void read_segments(const struct mt_loaded_span *found, struct mt_module_facts *facts)
{
    size_t count;
    const ElfW(Phdr) *segments = mt_loader_segments(found->module, &count);
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_NOTE) {
            find_build_id(segment, facts);
        } else if (segment->p_type == PT_LOAD) {
            facts->start = MT_MIN(facts->start, facts->bias + segment->p_vaddr);
            facts->end = MT_MAX(facts->end, facts->bias + segment->p_vaddr + segment->p_memsz);
        }
    }
}

static uint64_t identity_of(const struct mt_module_facts *facts)
{
    if (!facts->build_id && !facts->file_bytes)
        return 0;
    const uint64_t sizes[] = {facts->end - facts->start, facts->file_bytes, facts->mtime_ns};
    uint64_t hash = mt_lossy_map_hash(0, sizes, sizeof sizes);
    hash = mt_lossy_map_hash(hash, facts->build_id, facts->build_id_bytes);
    return mt_lossy_map_hash(hash, facts->path, strnlen(facts->path, PATH_MAX));
}

static struct mt_module_facts describe(const struct mt_loaded_span *found, char path[PATH_MAX], bool is_new)
{
    const struct link_map *map = found->module;
    mt_proc_maps_module_path(map, path);
    struct mt_module_facts facts = {
        .flags =
            (map->l_name[0] ? 0 : MT_MODULE_MAIN) | (map == mt_loader_own_module() ? MT_MODULE_TRACER : 0),
        .bias = map->l_addr,
        .start = found->start,
        .end = found->end,
        .path = path,
    };
    read_segments(found, &facts);
    if (is_new && mt_modules_on_new)
        mt_modules_on_new(found, &facts);
    char link[MT_NAMELESS_LINK_BYTES];
    bool is_nameless =
        (!facts.build_id || mt_tracer.config.copies[0]) && mt_nameless_file_find(map, path, link);
    struct stat status = {0};
    if (!facts.build_id && MT_SYSCALL(SYS_newfstatat, AT_FDCWD, is_nameless ? link : path, &status, 0) == 0) {
        facts.file_bytes = (uint64_t)status.st_size;
        facts.mtime_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    }
    if (is_new && is_nameless)
        mt_file_copies_keep_nameless(&facts, link);
    else if (is_new)
        mt_file_copies_meet(&facts);
    return facts;
}

struct mt_module_facts mt_modules_describe(const struct link_map *module, char path[PATH_MAX])
{
    struct mt_loaded_span found;
    if (mt_loader_find((uintptr_t)module->l_ld, &found) && found.module == module)
        return describe(&found, path, false);
    return (struct mt_module_facts){.path = ""}; /* it is being loaded or unloaded */
}

static struct mt_loaded define(struct mt_stream *definitions, const struct mt_loaded_span *found)
{
    char path[PATH_MAX];
    struct mt_module_facts facts = describe(found, path, true);
    /* Suppressions go by whether a module is still loaded, which takes a new id for each load. */
    uint64_t identity = mt_tracer.config.leaks ? 0 : identity_of(&facts);
    mt_lossy_map_table earlier = mt_lossy_map_current(&unloaded);
    uint32_t id = identity && earlier ? (uint32_t)mt_lossy_map_get(earlier, identity) : 0;
    return (struct mt_loaded){id ? id : mt_define_module(definitions, &facts), facts.bias, facts.start,
                              facts.end, identity};
}

static bool list(const struct link_map *map, const struct mt_loaded *module)
{
    struct mt_slot *slot = mt_slot_list_add(&known, BEING_FILLED, IS_LISTED);
    if (!slot)
        return false;
    if ((size_t)(slot - known.slots) >= MT_COUNT(modules)) {
        slot->value = 0;
        slot->key = 0;
        return false;
    }
    modules[slot - known.slots] = *module;
    mt_free_filter_add((uintptr_t)map); /* so that its free takes the slow path */
    slot->key = (uintptr_t)map;
    return true;
}

int mt_modules_find(struct mt_stream *definitions, uintptr_t address, struct mt_loaded *module)
{
    struct mt_loaded_span found;
    if (!mt_loader_find(address, &found))
        return -ENOENT;
    const struct mt_slot *slot = mt_slot_list_find(&known, (uintptr_t)found.module);
    *module = slot ? modules[slot - known.slots] : define(definitions, &found);
    return slot || (module->id && list(found.module, module)) ? 0 : -ENOSPC;
}

bool mt_modules_take(const void *block, struct mt_loaded *module)
{
    const struct mt_slot *slot = mt_slot_list_find(&known, (uintptr_t)block);
    if (!slot)
        return false;
    *module = modules[slot - known.slots];
    if (module->identity && (unloaded.table || mt_lossy_map_start(&unloaded, FIRST_BITS, MOST_BITS) == 0))
        mt_lossy_map_put(&unloaded, module->identity, module->id);
    mt_free_filter_remove((uintptr_t)block);
    mt_slot_list_remove(&known, (uintptr_t)block, IS_LISTED);
    return true;
}
