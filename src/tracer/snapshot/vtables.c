#include "tracer/snapshot/vtables.h"

#include "tracer/os/memory.h"

#include <errno.h>

enum { CACHE_BITS = 16, MOST_NAME_BYTES = 16 << 10 };

/* The Itanium C++ ABI's layouts. A vtable pointer points at `first_function`. */
struct vtable {
    intptr_t offset_to_top;
    const struct type_info *type; /* NULL without RTTI */
    const void *first_function;
};

struct type_info {
    uintptr_t vtable_pointer;
    const char *name;
};

struct cached {
    uintptr_t address;
    uint32_t number;
};

int mt_vtables_start(struct mt_vtables *vtables, struct mt_snapshot_packets *packets,
                     const struct mt_readable *readable)
{
    *vtables = (struct mt_vtables){.packets = packets, .readable = readable};
    return mt_array_reserve(&vtables->cache, sizeof(struct cached) << CACHE_BITS);
}

static bool is_in_module(const struct mt_readable *readable, const void *start, size_t bytes)
{
    return mt_loader_module_at(start) && mt_readable_covers(readable, (uintptr_t)start, bytes);
}

static const struct vtable *vtable_at(const struct mt_readable *readable, uintptr_t pointer)
{
    const struct vtable *vtable = (const void *)(pointer - offsetof(struct vtable, first_function));
    return pointer % sizeof pointer == 0 && is_in_module(readable, vtable, sizeof *vtable) &&
                   vtable->offset_to_top == 0
               ? vtable
               : NULL;
}

/* Only from read-only memory, so that it cannot be the program's data. GCC puts "*" before a local type's. */
static const char *name_of(const struct mt_readable *readable, const struct type_info *type)
{
    if ((uintptr_t)type % sizeof(uintptr_t) || !is_in_module(readable, type, sizeof *type) ||
        !is_in_module(readable, type->name, 1))
        return NULL;
    const struct mt_region *region = mt_readable_region(readable, (uintptr_t)type->name);
    size_t most = MT_MIN(region->end - (uintptr_t)type->name, MOST_NAME_BYTES);
    return !region->writable && strnlen(type->name, most) < most ? type->name + (*type->name == '*') : NULL;
}

/* A class's type_info is itself an object, of one of the ABI's own classes. */
static const char *class_name_of(const struct mt_readable *readable, const struct type_info *type)
{
    const char *name = name_of(readable, type);
    const struct vtable *own = name ? vtable_at(readable, type->vtable_pointer) : NULL;
    const char *kind = own ? name_of(readable, own->type) : NULL;
    return kind && strstr(kind, "N10__cxxabiv1") == kind && strstr(kind, "class_type_infoE") ? name : NULL;
}

static uint32_t define(struct mt_vtables *vtables, const struct link_map *module, uintptr_t pointer)
{
    const struct vtable *vtable = vtable_at(vtables->readable, pointer);
    uint32_t module_number = vtable ? mt_graph_module_number(module) : 0;
    if (!module_number)
        return 0;
    /* Without RTTI, the analyzer looks for the vtable's symbol. */
    const char *name = vtable->type ? class_name_of(vtables->readable, vtable->type)
                       : mt_loader_module_at(vtable->first_function) ? ""
                                                                     : NULL;
    if (!name)
        return 0;
    uint8_t *record = mt_snapshot_packets_record(vtables->packets);
    uint8_t *at = mt_put_number(mt_record_begin(record, MT_RECORD_SNAPSHOT_VTABLE), module_number);
    at = mt_put_text(mt_put_number(at, pointer - module->l_addr), name, MOST_NAME_BYTES);
    vtables->packets->at = mt_record_end(record, at);
    return ++vtables->count;
}

uint32_t mt_vtables_number(struct mt_vtables *vtables, const struct mt_indexed_block *block)
{
    if (block->bytes < sizeof(uintptr_t) || block->start % sizeof(uintptr_t) ||
        (block->needs_care && !mt_memory_is_readable(block->start)))
        return 0;
    uintptr_t pointer = *(const uintptr_t *)block->start;
    struct cached *cached =
        (struct cached *)vtables->cache.items + (pointer * MT_GOLDEN >> (64 - CACHE_BITS));
    if (cached->address == pointer)
        return cached->number;
    const struct link_map *module = mt_loader_module_at((const void *)pointer);
    if (module)
        *cached = (struct cached){pointer, define(vtables, module, pointer)};
    return module ? cached->number : 0;
}
