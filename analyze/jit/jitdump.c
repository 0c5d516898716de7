/* jitdump.c: the format is in Linux's tools/perf/Documentation/jitdump-specification.txt. Only loads and
 * moves are used. */
#include "jit/code_file.h"

enum { MAGIC = 0x4a695444, USES_PROCESSOR_CLOCK = 1, RECORD_LOAD = 0, RECORD_MOVE = 1 };

struct header {
    uint32_t magic, version, bytes, machine, padding, pid;
    uint64_t time, flags;
};

struct prefix {
    uint32_t kind, bytes;
    uint64_t time_ns;
};

/* Its name follows. */
struct load {
    uint32_t pid, tid;
    uint64_t mapped_at, start, bytes, index;
};

struct move {
    uint32_t pid, tid;
    uint64_t mapped_at, old_start, start, bytes, index;
};

struct dump {
    struct mt_code_file file;
    struct mt_code_loads *loads;
    struct mt_map name_offsets; /* by a load's index */
    bool has_times;
};

static bool read_at(const struct dump *dump, uint64_t offset, void *out, size_t bytes)
{
    return fseeko(dump->file.stream, (off_t)offset, SEEK_SET) == 0 && fread(out, bytes, 1, dump->file.stream);
}

/* NULL unless it ends within `room` bytes. */
static const char *name_at(const struct dump *dump, uint64_t offset, uint64_t room,
                           char name[MT_MOST_CODE_NAME_BYTES])
{
    size_t bytes = MIN(MIN(room, dump->file.bytes - offset), MT_MOST_CODE_NAME_BYTES);
    if (!offset || !bytes || !read_at(dump, offset, name, bytes) ||
        (bytes < MT_MOST_CODE_NAME_BYTES && !memchr(name, '\0', bytes)))
        return NULL;
    name[bytes - 1] = '\0';
    return name;
}

static uint64_t time_in_run(const struct dump *dump, const struct prefix *record)
{
    return record->time_ns - dump->file.trace->file.header.start_clock_ns;
}

static void add(struct dump *dump, uint64_t time_ns, uint64_t start, uint64_t bytes, const char *name)
{
    mt_code_loads_add(dump->loads, dump->has_times
                                       ? (struct mt_code_load){start, bytes, time_ns, time_ns, name}
                                       : (struct mt_code_load){start, bytes, 0, MT_TIME_UNKNOWN, name});
}

static void take_record(struct dump *dump, const struct prefix *record, uint64_t offset)
{
    uint64_t room = record->bytes - sizeof *record, time_ns = time_in_run(dump, record);
    char name[MT_MOST_CODE_NAME_BYTES];
    struct load load;
    struct move move;
    if (record->kind == RECORD_LOAD && room >= sizeof load && read_at(dump, offset, &load, sizeof load)) {
        const char *own = name_at(dump, offset + sizeof load, room - sizeof load, name);
        if (own)
            *mt_map_claim(&dump->name_offsets, load.index) = offset + sizeof load;
        add(dump, time_ns, load.start, load.bytes, own);
    } else if (record->kind == RECORD_MOVE && room >= sizeof move &&
               read_at(dump, offset, &move, sizeof move)) {
        add(dump, time_ns, move.start, move.bytes,
            name_at(dump, mt_map_get(&dump->name_offsets, move.index), UINT64_MAX, name));
    }
}

static bool take_prefix(const struct dump *dump, uint64_t offset, struct prefix *record)
{
    return read_at(dump, offset, record, sizeof *record) && record->bytes >= sizeof *record &&
           offset + record->bytes <= dump->file.bytes;
}

/* The header's own time is of no fixed clock. A first record from the process's life shows that the records
 * use the trace's clock, and that the file is this process's. */
static bool check_header(struct dump *dump, struct header *header)
{
    const struct mt_image *image = dump->file.image;
    struct prefix first;
    if (!read_at(dump, 0, header, sizeof *header) || header->magic != MAGIC ||
        header->bytes < sizeof *header || header->pid != (uint32_t)image->pid ||
        !take_prefix(dump, header->bytes, &first))
        return false;
    dump->has_times = !(header->flags & USES_PROCESSOR_CLOCK) &&
                      time_in_run(dump, &first) >= image->start_ns &&
                      time_in_run(dump, &first) <= image->end_ns;
    return dump->has_times || dump->file.is_from_lifetime;
}

static GHashTable *read_records(struct dump *dump, uint64_t offset, bool *lacks_end)
{
    const struct mt_image *image = dump->file.image;
    dump->loads = mt_code_loads_new(&image->definitions, dump->file.trace->strings);
    uint64_t last_ns = 0;
    for (struct prefix record; take_prefix(dump, offset, &record); offset += record.bytes) {
        take_record(dump, &record, offset + sizeof record);
        last_ns = time_in_run(dump, &record);
    }
    /* What is missing may have replaced any code. */
    *lacks_end = offset < dump->file.bytes && image->state != MT_STATE_EXIT;
    if (*lacks_end)
        add(dump, last_ns, 0, UINT64_MAX, NULL);
    return mt_code_loads_finish(dump->loads);
}

GHashTable *mt_jitdump_read(const struct mt_trace *trace, const struct mt_image *image, bool *lacks_end)
{
    struct dump dump = {0};
    struct header header;
    if (!mt_code_file_open(&dump.file, trace, image, image->definitions.generated->dump_path))
        return NULL;
    GHashTable *names = check_header(&dump, &header) ? read_records(&dump, header.bytes, lacks_end) : NULL;
    mt_map_clear(&dump.name_offsets);
    fclose(dump.file.stream);
    return names;
}
