/* snapshots.h: lists a process's snapshots. heap_graph.h loads the blocks of one. */
#pragma once

#include "common/encoding.h"
#include "common/snapshot.h"
#include "trace/file.h"

struct mt_snapshot {
    uint32_t serial;
    const char *name; /* NULL until its SNAPSHOT record is read, which is written last */
    struct mt_snapshot_facts facts;
    GArray *packets; /* struct mt_piece, in no order */

    /* Embedded names of its holders, as one zstd frame; or NULL. A frame comes in parts. */
    GByteArray *names, *arriving_names;
    uint64_t arriving_checksum;
};

struct mt_snapshots {
    GPtrArray *all;   /* struct mt_snapshot, or NULL */
    GPtrArray *ended; /* those with a name, whole or failed, by time; or NULL */
    struct mt_map by_serial;
};

/* Returns the snapshot if this packet ends it. Sets `*is_damaged` if it should, but cannot be read. */
const struct mt_snapshot *mt_snapshots_add_packet(struct mt_snapshots *snapshots, struct mt_file *file,
                                                  uint32_t serial, const struct mt_piece *payload,
                                                  GStringChunk *strings, bool *is_damaged);

/* Takes a HOLDER_NAMES record, from its second field on. */
void mt_snapshots_take_names(struct mt_snapshots *snapshots, struct mt_cursor *fields);
void mt_snapshots_clear(struct mt_snapshots *snapshots);

static inline guint mt_snapshots_count(const struct mt_snapshots *snapshots)
{
    return snapshots->ended ? snapshots->ended->len : 0;
}

static inline const struct mt_snapshot *mt_snapshots_at(const struct mt_snapshots *snapshots, guint index)
{
    return g_ptr_array_index(snapshots->ended, index);
}

/* Whether one was begun that has no end here. */
bool mt_snapshots_lack_some(const struct mt_snapshots *snapshots);

/* Describes an enum mt_snapshot_failure. */
const char *mt_snapshot_failure_text(uint64_t failure);
