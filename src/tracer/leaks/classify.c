#include "tracer/leaks/classify.h"

#include "tracer/events/events.h"
#include "tracer/state/after_fork.h"

#include <errno.h>

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, AHEAD = 16 };

/* A child's ids go on from its parent's. */
MT_KEPT_AFTER_FORK(counted);

static int collect_lost(struct mt_classification *classification, const struct mt_block_index *index)
{
    for (uint32_t i = 0; i < index->count; i++) {
        const struct mt_block_identity *identity = &index->identities[i];
        if (identity->id < mt_tracer.first_id)
            continue;
        if (index->blocks[i].colour == MT_REACHABLE || index->blocks[i].is_libcs) {
            classification->reachable_bytes += identity->size;
            classification->reachable_blocks++;
            continue;
        }
        struct mt_lost_block *place = mt_array_push(&classification->lost, sizeof *place);
        if (!place)
            return -ENOMEM;
        *place = (struct mt_lost_block){identity->id, i};
        index->blocks[i].colour = MT_LOST;
        classification->leaked_bytes += identity->size;
    }
    return 0;
}

/* A radix sort, which swaps `lost` and `spare` at each digit. */
static void sort_by_id(struct mt_array *lost, struct mt_array *spare)
{
    spare->count = lost->count;
    for (unsigned shift = 0; shift < 64 && mt_tracer.next_id >> shift; shift += DIGIT_BITS) {
        const struct mt_lost_block *from = lost->items;
        struct mt_lost_block *to = spare->items;
        uint32_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < lost->count; i++)
            places[(from[i].id >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < lost->count; i++)
            to[places[(from[i].id >> shift) % DIGITS]++] = from[i];
        struct mt_array sorted = *spare;
        *spare = *lost;
        *lost = sorted;
    }
}

/* The usual direct leaks, which no lost block holds, and all that they lead to. */
static void find_unheld(struct mt_marker *marker)
{
    struct mt_indexed_block *blocks = marker->heap.index->blocks, *end = blocks + marker->heap.index->count;
    for (const struct mt_indexed_block *block = blocks; block < end; block++) {
        uint32_t count;
        const uint32_t *links = mt_links_of(block, &marker->more_links, &count);
        for (uint32_t i = 0; i < count && block->colour == MT_LOST; i++)
            blocks[links[i]].is_held_by_lost = true;
    }
    marker->from = MT_LOST;
    marker->to = MT_LOST_DIRECT;
    for (struct mt_indexed_block *block = blocks; block < end; block++)
        if (!block->is_held_by_lost)
            mt_marker_block(marker, block);
    marker->to = MT_LOST_INDIRECT;
    mt_marker_flood(marker);
}

/* Returns false if an earlier flood has taken the block. */
static bool flood_from(struct mt_marker *marker, struct mt_indexed_block *block)
{
    if (block->colour != marker->from)
        return false;
    mt_marker_block(marker, block);
    mt_marker_flood(marker);
    return true;
}

/* A leader is a block that no older one leads to, so only younger leaders can. Taken youngest first, a leader
 * that is still untouched is held by nothing but its own cycle: it is the one direct leak there. */
static void find_cycles(const struct mt_array *lost, uint32_t *leaders, struct mt_marker *marker)
{
    struct mt_indexed_block *blocks = marker->heap.index->blocks;
    const struct mt_lost_block *oldest = lost->items;
    size_t count = 0;
    marker->from = MT_LOST;
    marker->to = MT_LOST_GROUPED;
    for (size_t i = 0; i < lost->count; i++)
        if (flood_from(marker, &blocks[oldest[i].number]))
            leaders[count++] = oldest[i].number;
    marker->from = MT_LOST_GROUPED;
    marker->to = MT_LOST_INDIRECT;
    while (count--)
        if (flood_from(marker, &blocks[leaders[count]]))
            blocks[leaders[count]].colour = MT_LOST_DIRECT;
}

int mt_classify_blocks(struct mt_classification *classification, struct mt_marker *marker)
{
    *classification = (struct mt_classification){0};
    struct mt_array spare = {0};
    int rc = collect_lost(classification, marker->heap.index);
    if (rc == 0)
        rc = mt_array_reserve(&spare, classification->lost.count * sizeof(struct mt_lost_block));
    if (rc < 0 || !classification->lost.count)
        return rc;
    sort_by_id(&classification->lost, &spare);
    find_unheld(marker);
    find_cycles(&classification->lost, spare.items, marker);
    mt_array_free(&spare);
    return 0;
}

static bool write_pair(struct mt_writer *writer, enum mt_record_kind kind, uint64_t first, uint64_t second)
{
    if (!mt_stream_has_room(&writer->events, MT_EVENT_ROOM_BYTES) && !mt_events_ready(writer))
        return false;
    MT_EVENT(writer, kind, first, second);
    return true;
}

static bool write_holds(const struct mt_marker *marker, struct mt_writer *writer)
{
    const struct mt_block_index *index = marker->heap.index;
    bool has_room = true;
    for (uint32_t holder = 0, count; holder < index->count && has_room; holder++) {
        const struct mt_indexed_block *soon = &index->blocks[MT_MIN(holder + AHEAD, index->count - 1)];
        for (unsigned i = 0; i < soon->link_count % MT_LINKS_ELSEWHERE && soon->colour >= MT_LOST; i++) {
            __builtin_prefetch(&index->blocks[soon->links[i]].links);
            __builtin_prefetch(&index->identities[soon->links[i]]);
        }
        const uint32_t *links = mt_links_of(&index->blocks[holder], &marker->more_links, &count);
        for (uint32_t i = 0; i < count && index->blocks[holder].colour >= MT_LOST; i++)
            if (index->blocks[links[i]].colour >= MT_LOST)
                has_room &= write_pair(writer, MT_RECORD_HOLDS, index->identities[holder].id,
                                       index->identities[links[i]].id);
    }
    return has_room;
}

int mt_classify_write(const struct mt_classification *classification, const struct mt_marker *marker,
                      struct mt_writer *writer)
{
    const struct mt_indexed_block *blocks = marker->heap.index->blocks;
    const struct mt_lost_block *lost = classification->lost.items;
    size_t count = classification->lost.count;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&blocks[lost[MT_MIN(i + AHEAD, count - 1)].number].links);
        if (!write_pair(writer, MT_RECORD_VERDICT, lost[i].id, mt_classify_verdict(&blocks[lost[i].number])))
            return -ENOSPC;
    }
    return !count || write_holds(marker, writer) ? 0 : -ENOSPC;
}

/* A stale word can hide a leak from one scan and not from the next, so ids are never forgotten. */
uint64_t mt_classify_take_new_bytes(const struct mt_classification *classification,
                                    const struct mt_block_index *index)
{
    static struct mt_array counted; /* of uint64_t: ids in rising order */
    struct mt_array merged = {0};
    if (mt_array_reserve(&merged, (counted.count + classification->lost.count) * sizeof(uint64_t)) < 0)
        return classification->leaked_bytes;
    const uint64_t *old = counted.items;
    uint64_t *all = merged.items, new_bytes = 0;
    size_t taken = 0;
    for (size_t i = 0; i < classification->lost.count; i++) {
        const struct mt_block_identity *leak =
            &index->identities[((const struct mt_lost_block *)classification->lost.items)[i].number];
        while (taken < counted.count && old[taken] <= leak->id)
            all[merged.count++] = old[taken++];
        if (!merged.count || all[merged.count - 1] != leak->id) {
            all[merged.count++] = leak->id;
            new_bytes += leak->size;
        }
    }
    while (taken < counted.count)
        all[merged.count++] = old[taken++];
    mt_array_free(&counted);
    counted = merged;
    return new_bytes;
}
