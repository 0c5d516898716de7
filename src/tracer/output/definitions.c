#include "tracer/output/definitions.h"

#include "common/encoding.h"
#include "common/line.h"
#include "common/syscall.h"
#include "tracer/os/environment.h"
#include "tracer/output/fault.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    FIXED_BYTES = MT_RECORD_PREFIX_BYTES + 10 * MT_MAX_VARINT_BYTES,
    MOST_ID_BYTES = 5,
    MOST_FOLDER_BYTES = 512
};

struct mt_next_ids mt_next_ids = {1, 1, MT_FIRST_NODE, MT_FIRST_NAME};

MT_KEPT_AFTER_FORK(mt_next_ids);

/* Stops short of wrapping round, by more than racing threads can overshoot. */
static uint32_t take_ids(_Atomic uint32_t *next, uint32_t count)
{
    if (atomic_load_explicit(next, memory_order_relaxed) < INT32_MAX)
        return atomic_fetch_add(next, count);
    mt_fault_note(MT_FAULT_MEMORY, -EOVERFLOW);
    return 0;
}

uint8_t *mt_put_module(uint8_t *record, uint32_t id, const struct mt_module_facts *module)
{
    const uint64_t numbers[] = {
        id,          module->flags,      mt_tracer_now_ns(), module->bias, module->start,
        module->end, module->file_bytes, module->mtime_ns};
    uint8_t *at = mt_record_begin(record, MT_RECORD_MODULE);
    for (size_t i = 0; i < MT_COUNT(numbers); i++)
        at = mt_put_number(at, numbers[i]);
    at = mt_put_bytes(at, module->build_id, module->build_id_bytes);
    at = mt_put_text(at, module->path, PATH_MAX);
    if (module->language)
        at = mt_put_text(mt_put_number(at, module->language), module->version, sizeof module->version);
    return mt_record_end(record, at);
}

uint32_t mt_define_module(struct mt_stream *stream, const struct mt_module_facts *module)
{
    uint8_t *record = mt_stream_reserve(stream, FIXED_BYTES + sizeof module->version +
                                                    module->build_id_bytes + strnlen(module->path, PATH_MAX));
    uint32_t id = record ? take_ids(&mt_next_ids.module, 1) : 0;
    if (id)
        mt_stream_commit(stream, mt_put_module(record, id, module));
    return id;
}

void mt_define_unload(struct mt_stream *stream, uint32_t module)
{
    uint8_t *record = mt_stream_reserve(stream, FIXED_BYTES);
    if (record)
        mt_stream_commit(stream, MT_PUT_RECORD(record, MT_RECORD_UNLOAD, module, mt_tracer_now_ns()));
}

uint32_t mt_define_site(struct mt_stream *stream, uint32_t module, uintptr_t offset, enum mt_entry entry,
                        unsigned flags)
{
    uint8_t *record = mt_stream_reserve(stream, FIXED_BYTES);
    uint32_t id = record ? take_ids(&mt_next_ids.site, 1) : 0;
    if (id)
        mt_stream_commit(stream, MT_PUT_RECORD(record, MT_RECORD_SITE, id, module, offset, entry, flags));
    return id;
}

uint32_t mt_define_dated_site(struct mt_stream *stream, uintptr_t address, enum mt_entry entry,
                              unsigned flags, uint64_t time_ns)
{
    uint8_t *record = mt_stream_reserve(stream, FIXED_BYTES);
    uint32_t id = record ? take_ids(&mt_next_ids.site, 1) : 0;
    if (id)
        mt_stream_commit(stream,
                         MT_PUT_RECORD(record, MT_RECORD_SITE, id, 0, address, entry, flags, time_ns));
    return id;
}

uint32_t mt_define_named_site(struct mt_stream *stream, const struct mt_named_site *site)
{
    uint8_t *record = mt_stream_reserve(stream, FIXED_BYTES + strlen(site->function) + strlen(site->file));
    uint32_t id = record ? take_ids(&mt_next_ids.site, 1) : 0;
    if (!id)
        return 0;
    uint8_t *at = mt_put_number(mt_put_number(mt_record_begin(record, MT_RECORD_NAMED_SITE), id), site->line);
    at = mt_put_text(mt_put_text(at, site->function, PATH_MAX), site->file, PATH_MAX);
    mt_stream_commit(stream, mt_record_end(record, mt_put_number(at, site->language)));
    return id;
}

uint32_t mt_define_nodes(struct mt_stream *stream, uint32_t parent, const uint32_t *sites, size_t count)
{
    uint8_t *record = mt_stream_reserve(stream, MT_RECORD_PREFIX_BYTES + (2 + count) * MOST_ID_BYTES);
    uint32_t first = record ? take_ids(&mt_next_ids.node, (uint32_t)count) : 0;
    if (!first)
        return 0;
    uint8_t *at = mt_put_number(mt_record_begin(record, MT_RECORD_NODES), first);
    at = mt_put_number(at, first - parent);
    for (size_t i = 0; i < count; i++)
        at = mt_put_number(at, sites[i]);
    mt_stream_commit(stream, mt_record_end(record, at));
    return first;
}

static void put_number_and_text(struct mt_stream *stream, enum mt_record_kind kind, uint64_t number,
                                const char *text, size_t bytes)
{
    uint8_t *record = stream->records + stream->used;
    uint8_t *at = mt_put_number(mt_record_begin(record, kind), number);
    mt_stream_commit(stream, mt_record_end(record, mt_put_bytes(at, text, bytes)));
}

uint32_t mt_define_name(struct mt_stream *stream, const char *name)
{
    size_t bytes = strnlen(name, MT_MAX_NAME_BYTES);
    uint32_t id = mt_stream_reserve(stream, FIXED_BYTES + bytes) ? take_ids(&mt_next_ids.name, 1) : 0;
    if (id)
        put_number_and_text(stream, MT_RECORD_NAME, id, name, bytes);
    return id;
}

bool mt_define_mark(struct mt_stream *stream, const char *name)
{
    size_t bytes = strnlen(name, MT_MAX_NAME_BYTES);
    if (!mt_stream_reserve(stream, FIXED_BYTES + bytes))
        return false;
    put_number_and_text(stream, MT_RECORD_MARK, mt_run_time_mark(mt_tracer.header), name, bytes);
    return true;
}

/* Leaves in `folder` the first in PATH that has the program. */
static bool search_path(const char *name, char folder[MOST_FOLDER_BYTES])
{
    const char *list = environ ? mt_environment_get("PATH") : NULL;
    for (const char *end; list && *list; list = end + (*end != '\0')) {
        end = strchrnul(list, ':');
        struct mt_line line = mt_line_over(folder, MOST_FOLDER_BYTES);
        mt_line_add_span(&line, list, (size_t)(end - list));
        size_t length = line.length;
        mt_line_add(&line, "/");
        mt_line_add(&line, name);
        if (*list == '/' && MT_SYSCALL(SYS_faccessat, AT_FDCWD, folder, X_OK) == 0) {
            folder[length] = '\0';
            return true;
        }
    }
    return false;
}

/* A relative path gets the folder too, so that a report can look at a program that was never traced. */
static void define_start(struct mt_stream *stream, enum mt_record_kind kind, uint64_t number,
                         const char *path)
{
    char folder[MOST_FOLDER_BYTES] = "";
    bool is_in_path = path[0] && !strchr(path, '/') && search_path(path, folder);
    if (!is_in_path && path[0] != '/' && MT_SYSCALL(SYS_getcwd, folder, sizeof folder) < 0)
        folder[0] = '\0';
    uint8_t *record = mt_stream_reserve(stream, FIXED_BYTES + strnlen(path, PATH_MAX) + strlen(folder));
    if (!record)
        return;
    uint8_t *at = mt_put_text(mt_put_number(mt_record_begin(record, kind), number), path, PATH_MAX);
    mt_stream_commit(stream, mt_record_end(record, mt_put_text(at, folder, sizeof folder)));
}

void mt_define_exec(struct mt_stream *stream, const char *path)
{
    define_start(stream, MT_RECORD_EXEC, mt_tracer_now_ns(), path);
}

void mt_define_spawn(struct mt_stream *stream, int child, const char *path)
{
    define_start(stream, MT_RECORD_SPAWN, (uint64_t)child, path);
}

bool mt_define_numbers(struct mt_stream *stream, enum mt_record_kind kind, const uint64_t *numbers,
                       size_t count)
{
    uint8_t *record = mt_stream_reserve(stream, FIXED_BYTES);
    if (record)
        mt_stream_commit(stream, mt_put_record(record, kind, numbers, count));
    return record;
}

void mt_define_kill(struct mt_stream *stream, int target, int number)
{
    uint8_t *record = mt_stream_reserve(stream, FIXED_BYTES);
    if (record)
        mt_stream_commit(stream, MT_PUT_RECORD(record, MT_RECORD_KILL, mt_tracer_now_ns(), mt_zigzag(target),
                                               (uint64_t)number));
}
