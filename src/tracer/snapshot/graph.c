#include "tracer/snapshot/graph.h"

#include "tracer/libc/exports.h"
#include "tracer/live/live.h"
#include "tracer/output/definitions.h"
#include "tracer/snapshot/pages.h"
#include "tracer/snapshot/root_places.h"
#include "tracer/snapshot/vtables.h"
#include "tracer/stack/modules.h"
#include "tracer/state/tracer.h"

#include <errno.h>

static void write_modules(struct mt_snapshot_packets *packets)
{
    uint32_t number = 0;
    for (const struct link_map *module = mt_loader_executable(); module;
         module = mt_exports_next_module(module)) {
        char path[PATH_MAX];
        struct mt_module_facts facts = mt_modules_describe(module, path);
        packets->at = mt_put_module(mt_snapshot_packets_record(packets), ++number, &facts);
    }
}

static void write_threads(struct mt_snapshot_packets *packets, const struct mt_array *threads)
{
    const struct mt_graph_thread_name *thread = threads->items;
    for (size_t i = 0; i < threads->count; i++, thread++) {
        uint8_t *record = mt_snapshot_packets_record(packets);
        uint8_t *at =
            mt_put_number(mt_record_begin(record, MT_RECORD_SNAPSHOT_THREAD), (uint64_t)thread->tid);
        packets->at = mt_record_end(record, mt_put_text(at, thread->name, sizeof thread->name));
    }
}

/* All zeros for a block that was not recorded, or whose thread was paused while recording it. */
static struct mt_block_birth birth_of(const struct mt_block_index *index, uint32_t number)
{
    const struct mt_indexed_block *block = &index->blocks[number];
    struct mt_block_birth birth =
        mt_live_birth_at(block->is_object ? mt_live_object_key((void *)block->start) : block->start);
    uint64_t id = index->identities[number].id;
    return id != MT_UNRECORDED_ID && birth.id == (uint32_t)id ? birth : (struct mt_block_birth){0};
}

static int find_pinned(struct mt_graph_writer *writer, const struct mt_array *runs, struct mt_array *pinned)
{
    const struct mt_block_index *index = &writer->survey->index;
    struct mt_array nodes = {0};
    if (mt_array_reserve(pinned, index->count * sizeof(uint32_t)) < 0 ||
        mt_array_reserve(&nodes, index->count * sizeof(uint32_t)) < 0)
        return -ENOMEM;
    for (uint32_t i = 0; i < index->count; i++)
        ((uint32_t *)nodes.items)[i] = birth_of(index, i).node;
    mt_pages_split(runs, index, nodes.items, pinned->items, writer->facts);
    mt_array_free(&nodes);
    return 0;
}

/* `pinned` may be NULL. */
static void write_blocks(struct mt_graph_writer *writer, struct mt_vtables *vtables, const uint32_t *pinned)
{
    const struct mt_block_index *index = &writer->survey->index;
    struct mt_snapshot_packets *packets = &writer->packets;
    struct mt_block_birth last = {0};
    for (uint32_t i = 0; i < index->count && packets->rc == 0; i++) {
        const struct mt_indexed_block *block = &index->blocks[i];
        struct mt_block_birth birth = birth_of(index, i);
        uint32_t vtable = mt_vtables_number(vtables, block), pinned_bytes = pinned ? pinned[i] : 0;
        if (mt_snapshot_packets_entry(packets, MT_RECORD_SNAPSHOT_BLOCKS))
            last = (struct mt_block_birth){0};
        bool is_counted = birth.node && index->identities[i].id >= mt_tracer.first_id;
        bool is_new_context = birth.thread != last.thread || birth.scope != last.scope;
        mt_snapshot_packets_put(packets, mt_classify_verdict(block) | !is_counted * MT_BLOCK_UNCOUNTED |
                                             block->is_object * MT_BLOCK_PYTHON |
                                             is_new_context * MT_BLOCK_NEW_CONTEXT |
                                             !!vtable * MT_BLOCK_HAS_VTABLE | !!pinned_bytes * MT_BLOCK_PINS);
        mt_snapshot_packets_put(packets, index->identities[i].size);
        mt_snapshot_packets_put(packets, mt_zigzag((int64_t)birth.node - last.node));
        mt_snapshot_packets_put(packets, mt_zigzag((int64_t)(birth.time_ns - last.time_ns)));
        if (is_new_context) {
            mt_snapshot_packets_put(packets, birth.thread);
            mt_snapshot_packets_put(packets, birth.scope);
        }
        if (vtable)
            mt_snapshot_packets_put(packets, vtable);
        if (pinned_bytes)
            mt_snapshot_packets_put(packets, pinned_bytes);
        last = birth;
    }
    writer->facts->blocks = index->count;
}

struct pointers {
    struct mt_graph_writer *writer;
    uint64_t holder, words; /* of the last one */
};

static void write_pointers(const struct mt_link *link, size_t count, void *context)
{
    struct pointers *last = context;
    struct mt_snapshot_packets *packets = &last->writer->packets;
    for (; count; count--, link++) {
        if (link->held == link->holder)
            continue;
        if (mt_snapshot_packets_entry(packets, MT_RECORD_SNAPSHOT_POINTERS))
            last->holder = last->words = 0;
        uint64_t holder = (uint64_t)(link->holder - last->writer->survey->index.blocks);
        uint64_t words = ((uintptr_t)link->word - link->holder->start) / sizeof *link->word;
        mt_snapshot_packets_put(packets, holder - last->holder);
        mt_snapshot_packets_put(packets, words - (holder == last->holder ? last->words : 0));
        mt_snapshot_packets_put(packets, mt_zigzag(link->held - link->holder));
        mt_snapshot_packets_put(packets, mt_block_index_untagged(link->value) - link->held->start);
        last->holder = holder;
        last->words = words;
        last->writer->facts->pointers++;
    }
}

/* The copy ends next, so nothing needs freeing but to keep its peak low. */
static int write_heap(struct mt_graph_writer *writer, const struct mt_array *runs)
{
    struct mt_survey *survey = writer->survey;
    struct mt_array pinned = {0};
    struct mt_root_places places;
    struct mt_vtables vtables;
    int rc = mt_root_places_start(&places, writer);
    if (rc == 0)
        rc = mt_survey_mark(survey, mt_root_places_write, &places);
    mt_marker_free(&survey->marker);
    mt_array_free(&survey->classification.lost);
    if (rc == 0 && runs)
        rc = find_pinned(writer, runs, &pinned);
    if (rc == 0)
        rc = mt_vtables_start(&vtables, &writer->packets, &survey->readable);
    if (rc < 0)
        return rc;
    write_blocks(writer, &vtables, pinned.items);
    mt_links_visit(&writer->heap, write_pointers, &(struct pointers){.writer = writer});
    return 0;
}

int mt_graph_write(struct mt_survey *survey, const struct mt_array *threads, uint32_t serial,
                   struct mt_snapshot_facts *facts)
{
    struct mt_graph_writer writer = {.facts = facts,
                                     .survey = survey,
                                     .heap = {&survey->index, &survey->readable, mt_python_links_metatype()},
                                     .threads = threads};
    int rc = mt_readable_open(&survey->readable);
    struct mt_array runs = {0};
    bool has_pages = rc == 0 && mt_pages_find_resident(&survey->readable, &runs);
    if (rc == 0)
        rc = mt_snapshot_packets_start(&writer.packets, serial);
    if (rc < 0)
        return rc;
    write_modules(&writer.packets);
    write_threads(&writer.packets, threads);
    rc = write_heap(&writer, has_pages ? &runs : NULL);
    if (rc == 0)
        rc = mt_snapshot_packets_finish(&writer.packets);
    facts->packets = writer.packets.count;
    facts->flags |= MT_SNAPSHOT_HAS_BLOCKS | survey->are_registers_unread * MT_SNAPSHOT_REGISTERS_UNREAD;
    return rc;
}
