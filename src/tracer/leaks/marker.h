/* marker.h: follows pointers from block to block. A flood recolours all that it can reach through blocks of
 * one colour, and leaves the others alone. */
#pragma once

#include "common/snapshot.h"
#include "tracer/leaks/links.h"

enum mt_colour { MT_UNSEEN, MT_REACHABLE, MT_LOST, MT_LOST_GROUPED, MT_LOST_DIRECT, MT_LOST_INDIRECT };

/* What the roots that are being marked belong to. */
struct mt_root_source {
    enum mt_root_kind kind;
    const struct link_map *module; /* of data */
    bool is_libc;                  /* whose allocator points at chunks, not at blocks */
    uint32_t mapping;              /* its number */

    /* Of a thread */
    int tid;
    uintptr_t descriptor;
    const struct mt_thread_context *context; /* or NULL */
};

/* `word` is where `value` is; NULL if that is not in the process's memory. */
typedef void mt_root_observer(const struct mt_root_source *source, const uintptr_t *word, uintptr_t value,
                              const struct mt_indexed_block *block, void *context);

struct mt_marker {
    struct mt_heap_view heap;
    enum mt_colour from, to;
    struct mt_array more_links;
    struct mt_array
        pending; /* of uint32_t: blocks that are recoloured, and whose links are not yet followed */

    struct mt_root_source source;
    mt_root_observer *observe; /* or NULL */
    void *observer_context;
};

/* Reads all blocks, and starts with a flood from unseen to reachable. Returns 0 or -ENOMEM. */
int mt_marker_start(struct mt_marker *marker, struct mt_block_index *index,
                    const struct mt_readable *readable);
void mt_marker_free(struct mt_marker *marker);

/* These name roots. Unreadable parts of a range are passed over. */
void mt_marker_range(struct mt_marker *marker, struct mt_range range);

/* Returns whether the value holds a block. */
bool mt_marker_value(struct mt_marker *marker, uintptr_t value);

/* For a block that is a root itself. */
void mt_marker_root_block(struct mt_marker *marker, struct mt_indexed_block *block);

/* Names a block at which a flood starts. */
void mt_marker_block(struct mt_marker *marker, struct mt_indexed_block *block);
void mt_marker_flood(struct mt_marker *marker);
