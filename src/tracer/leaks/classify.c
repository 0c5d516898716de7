#include "tracer/leaks/classify.h"

#include "tracer/events/events.h"
#include "tracer/state/after_fork.h"

#include <errno.h>

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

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
        uint32_t *place = mt_array_push(&classification->lost, sizeof *place);
        if (!place)
            return -ENOMEM;
        *place = i;
        index->blocks[i].colour = MT_LOST;
        classification->leaked_bytes += identity->size;
    }
    return 0;
}

/* A radix sort, which swaps `lost` and `spare` at each digit. */
static void sort_by_id(struct mt_array *lost, struct mt_array *spare,
                       const struct mt_block_identity *identities)
{
    spare->count = lost->count;
    for (unsigned shift = 0; shift < 64 && mt_tracer.next_id >> shift; shift += DIGIT_BITS) {
        const uint32_t *from = lost->items;
        uint32_t places[DIGITS + 1] = {0}, *to = spare->items;
        for (size_t i = 0; i < lost->count; i++)
            places[(identities[from[i]].id >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < lost->count; i++)
            to[places[(identities[from[i]].id >> shift) % DIGITS]++] = from[i];
        struct mt_array sorted = *spare;
        *spare = *lost;
        *lost = sorted;
    }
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
static void find_direct(const struct mt_array *lost, uint32_t *leaders, struct mt_marker *marker)
{
    struct mt_indexed_block *blocks = marker->index->blocks;
    const uint32_t *numbers = lost->items;
    size_t count = 0;
    marker->from = MT_LOST;
    marker->to = MT_LOST_GROUPED;
    for (size_t i = 0; i < lost->count; i++)
        if (flood_from(marker, &blocks[numbers[i]]))
            leaders[count++] = numbers[i];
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
    int rc = collect_lost(classification, marker->index);
    if (rc == 0)
        rc = mt_array_reserve(&spare, classification->lost.count * sizeof(uint32_t));
    if (rc < 0 || !classification->lost.count)
        return rc;
    sort_by_id(&classification->lost, &spare, marker->index->identities);
    find_direct(&classification->lost, spare.items, marker);
    mt_array_free(&spare);
    return 0;
}

struct edges {
    const struct mt_marker *marker;
    const struct mt_block_index *index;
    struct mt_writer *writer;
    const struct mt_indexed_block *holder, *last_held;
    bool has_room;
};

static uint64_t id_of(const struct mt_block_index *index, const struct mt_indexed_block *block)
{
    return index->identities[block - index->blocks].id;
}

static bool write_pair(struct mt_writer *writer, enum mt_record_kind kind, uint64_t first, uint64_t second)
{
    if (!mt_events_ready(writer))
        return false;
    MT_EVENT(writer, kind, first, second);
    return true;
}

static void write_edges(struct mt_range range, void *context)
{
    struct edges *edges = context;
    for (const uintptr_t *word = mt_marker_first_word(range); word < mt_marker_end_of_words(range); word++) {
        const struct mt_indexed_block *held = mt_marker_block_held_by(edges->marker, word);
        if (!held || held->colour < MT_LOST || held == edges->holder || held == edges->last_held)
            continue;
        edges->last_held = held;
        edges->has_room &= write_pair(edges->writer, MT_RECORD_HOLDS, id_of(edges->index, edges->holder),
                                      id_of(edges->index, held));
    }
}

int mt_classify_write(const struct mt_classification *classification, const struct mt_marker *marker,
                      struct mt_writer *writer)
{
    const struct mt_block_index *index = marker->index;
    const uint32_t *lost = classification->lost.items;
    struct edges edges = {.marker = marker, .index = index, .writer = writer, .has_room = true};
    for (size_t i = 0; i < classification->lost.count && edges.has_room; i++) {
        bool is_indirect = index->blocks[lost[i]].colour == MT_LOST_INDIRECT;
        edges.has_room = write_pair(writer, MT_RECORD_VERDICT, index->identities[lost[i]].id,
                                    is_indirect ? MT_VERDICT_INDIRECT : MT_VERDICT_DIRECT);
    }
    for (size_t i = 0; i < classification->lost.count && edges.has_room; i++) {
        edges.holder = edges.last_held = &index->blocks[lost[i]];
        mt_marker_read_block(marker, edges.holder, write_edges, &edges);
    }
    return edges.has_room ? 0 : -ENOSPC;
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
            &index->identities[((const uint32_t *)classification->lost.items)[i]];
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
