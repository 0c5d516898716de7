#include "trace/snapshots.h"

#include "common/event.h"
#include "trace/definition_table.h"

static void free_snapshot(void *pointer)
{
    struct mt_snapshot *snapshot = pointer;
    g_array_unref(snapshot->packets);
    g_clear_pointer(&snapshot->names, g_byte_array_unref);
    g_clear_pointer(&snapshot->arriving_names, g_byte_array_unref);
    g_free(snapshot);
}

static struct mt_snapshot *snapshot_for(struct mt_snapshots *snapshots, uint32_t serial)
{
    if (!snapshots->all) {
        snapshots->all = g_ptr_array_new_with_free_func(free_snapshot);
        snapshots->ended = g_ptr_array_new();
    }
    uint64_t *slot = mt_map_claim(&snapshots->by_serial, serial);
    if (!*slot) {
        struct mt_snapshot *fresh = g_new(struct mt_snapshot, 1);
        *fresh = (struct mt_snapshot){serial, .packets = g_array_new(FALSE, FALSE, sizeof(struct mt_piece))};
        g_ptr_array_add(snapshots->all, fresh);
        *slot = (uintptr_t)fresh;
    }
    return mt_map_pointer(*slot);
}

static bool read_facts(struct mt_snapshot *snapshot, const GByteArray *raw, GStringChunk *strings)
{
    if (!raw->len || raw->data[0] != MT_RECORD_SNAPSHOT)
        return false;
    struct mt_cursor fields = mt_take_bytes(&(struct mt_cursor){raw->data + 1, raw->data + raw->len, false});
    const char *name = mt_take_string(&fields, strings);
    uint64_t numbers[MT_SNAPSHOT_FACT_COUNT];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        numbers[i] = mt_take_number(&fields);
        fields.overrun |= numbers[i] > MT_MAX_TIME_NS;
    }
    memcpy(&snapshot->facts, numbers, sizeof numbers);
    snapshot->name = fields.overrun ? NULL : name;
    return snapshot->name;
}

const struct mt_snapshot *mt_snapshots_add_packet(struct mt_snapshots *snapshots, struct mt_file *file,
                                                  uint32_t serial, const struct mt_piece *payload,
                                                  GStringChunk *strings, bool *is_damaged)
{
    struct mt_snapshot *snapshot = snapshot_for(snapshots, serial);
    if (payload->sequence) {
        g_array_append_val(snapshot->packets, *payload);
        return NULL;
    }
    g_autoptr(GByteArray) raw = g_byte_array_new();
    *is_damaged =
        snapshot->name || mt_file_load(file, payload, raw) < 0 || !read_facts(snapshot, raw, strings);
    if (*is_damaged)
        return NULL;
    guint place = snapshots->ended->len;
    while (place > 0 && mt_snapshots_at(snapshots, place - 1)->facts.time_ns > snapshot->facts.time_ns)
        place--;
    g_ptr_array_insert(snapshots->ended, (gint)place, snapshot);
    return snapshot;
}

void mt_snapshots_take_names(struct mt_snapshots *snapshots, struct mt_cursor *fields)
{
    struct mt_snapshot *snapshot = mt_map_pointer(mt_map_get(&snapshots->by_serial, mt_take_number(fields)));
    uint64_t checksum = mt_take_number(fields), bytes = mt_take_number(fields),
             offset = mt_take_number(fields);
    struct mt_cursor part = mt_take_bytes(fields);
    if (!snapshot || fields->overrun)
        return;
    if (offset == 0) {
        g_clear_pointer(&snapshot->arriving_names, g_byte_array_unref);
        snapshot->arriving_names = g_byte_array_new();
        snapshot->arriving_checksum = checksum;
    }
    GByteArray *arriving = snapshot->arriving_names;
    if (!arriving || checksum != snapshot->arriving_checksum || offset != arriving->len)
        return;
    if (g_byte_array_append(arriving, part.at, (guint)(part.end - part.at))->len == bytes) {
        g_clear_pointer(&snapshot->names, g_byte_array_unref);
        snapshot->names = g_steal_pointer(&snapshot->arriving_names);
    }
}

void mt_snapshots_clear(struct mt_snapshots *snapshots)
{
    g_clear_pointer(&snapshots->all, g_ptr_array_unref);
    g_clear_pointer(&snapshots->ended, g_ptr_array_unref);
    mt_map_clear(&snapshots->by_serial);
}

bool mt_snapshots_lack_some(const struct mt_snapshots *snapshots)
{
    /* Serial numbers count from 1, so a gap shows one that was lost before its first packet. */
    for (guint i = 0; snapshots->all && i < snapshots->all->len; i++) {
        const struct mt_snapshot *snapshot = snapshots->all->pdata[i];
        bool has_gap =
            snapshot->facts.flags & MT_SNAPSHOT_HAS_BLOCKS && snapshot->serial > snapshots->all->len;
        if (!snapshot->name || has_gap)
            return true;
    }
    return false;
}

const char *mt_snapshot_failure_text(uint64_t failure)
{
    static const char *const reasons[] = {
        [MT_SNAPSHOT_NO_MEMORY] = "the tracer could not get memory",
        [MT_SNAPSHOT_NO_PROC] = "the threads or mappings could not be listed from /proc",
        [MT_SNAPSHOT_NO_ROOM] = "the trace file could not grow enough to hold it",
        [MT_SNAPSHOT_NO_COPY] = "the kernel would not make a copy of the process",
        [MT_SNAPSHOT_NO_TOTALS] = "its allocator does not tell its totals",
    };
    return failure && failure < G_N_ELEMENTS(reasons) ? reasons[failure]
                                                      : "for a reason unknown to this release";
}
