#include "tracer/ended/stacks.h"

#include "common/mark_ring.h"

#include <zstd.h>

struct mt_defined_id {
    uint64_t key;    /* its space << 32 | the id */
    uint32_t merged; /* its id in the totals, once that has been needed */
    uint32_t bytes : 24, kind : 8;
    union {
        const uint8_t *fields; /* after the id */
        struct mt_total_node node;
    };
};

void mt_stacks_init(struct mt_stacks *stacks, struct mt_census *census, struct mt_totals *totals,
                    void *decompressor)
{
    stacks->census = census;
    stacks->totals = totals;
    stacks->decompressor = decompressor;
    mt_table_init(&stacks->ancestors, totals->arena, sizeof(struct mt_own_definitions), 0);
}

static void init_definitions(struct mt_own_definitions *definitions, struct mt_arena *arena)
{
    mt_table_init(&definitions->ids, arena, sizeof(struct mt_defined_id), sizeof(uint64_t));
    mt_table_init(&definitions->marks, arena, sizeof(struct mt_cursor), 0);
    definitions->marks_dropped = 0;
    definitions->obstacle = (struct mt_cursor){0};
}

void mt_stacks_begin(struct mt_stacks *stacks, uint32_t process, struct mt_arena *arena)
{
    stacks->process = process;
    stacks->undefined = false;
    init_definitions(&stacks->own, arena);
}

static struct mt_defined_id *define(struct mt_own_definitions *definitions, enum mt_id_space space,
                                    uint64_t id)
{
    uint64_t key = (uint64_t)space << 32 | (uint32_t)id;
    uint32_t row = MT_TABLE_CLAIM(&definitions->ids, &key);
    return mt_table_row(&definitions->ids, row);
}

static void take_record(struct mt_own_definitions *definitions, uint8_t kind, struct mt_cursor fields)
{
    if (kind == MT_RECORD_MARK) {
        *(struct mt_cursor *)mt_table_append(&definitions->marks) = fields;
    } else if (kind == MT_RECORD_OBSTACLE) {
        definitions->obstacle = fields;
    } else if (kind == MT_RECORD_NODES) {
        uint64_t id = mt_take_number(&fields), parent = id - mt_take_number(&fields);
        for (; fields.at < fields.end && !fields.overrun; parent = id++)
            define(definitions, MT_IDS_OF_NODES, id)->node =
                (struct mt_total_node){(uint32_t)parent, (uint32_t)mt_take_number(&fields)};
    } else if (kind == MT_RECORD_MODULE || kind == MT_RECORD_SITE || kind == MT_RECORD_NAMED_SITE ||
               kind == MT_RECORD_NAME) {
        enum mt_id_space space = kind == MT_RECORD_MODULE ? MT_IDS_OF_MODULES
                                 : kind == MT_RECORD_NAME ? MT_IDS_OF_NAMES
                                                          : MT_IDS_OF_SITES;
        struct mt_defined_id *defined = define(definitions, space, mt_take_number(&fields));
        defined->kind = kind;
        defined->fields = fields.at;
        defined->bytes = (uint32_t)(fields.end - fields.at);
    }
}

bool mt_found_packet_expand(const struct mt_found_packet *packet, void *decompressor, uint8_t *raw)
{
    const struct mt_packet_header *header = &packet->header;
    if (mt_crc(MT_CRC_SEED, packet->payload, header->stored_bytes) != header->payload_crc)
        return false;
    if (header->codec == MT_CODEC_ZSTD)
        return ZSTD_decompressDCtx(decompressor, raw, header->raw_bytes, packet->payload,
                                   header->stored_bytes) == header->raw_bytes;
    memcpy(raw, packet->payload, MT_MIN(header->stored_bytes, header->raw_bytes));
    return header->stored_bytes == header->raw_bytes;
}

/* Empty if the piece cannot be read, as when a living ancestor seals it meanwhile. Its ids are then
 * undefined, and the processes that use them wait for a later round. */
static struct mt_cursor copy_piece(const struct mt_stacks *stacks, struct mt_arena *arena,
                                   const struct mt_found_packet *packet)
{
    struct mt_found_packet piece = *packet;
    if (packet->header.kind == MT_PACKET_CHUNK) {
        const struct mt_chunk *chunk = (const struct mt_chunk *)packet->payload;
        uint64_t commit = packet->header.stored_bytes >= sizeof *chunk ? chunk->commit : 0;
        if (sizeof *chunk + (uint32_t)commit > packet->header.stored_bytes)
            return (struct mt_cursor){0};
        piece.payload += sizeof *chunk;
        piece.header.stored_bytes = piece.header.raw_bytes = (uint32_t)commit;
        piece.header.payload_crc = (uint32_t)(commit >> 32);
    }
    uint32_t bytes = piece.header.raw_bytes;
    uint8_t *raw = bytes <= MT_MAX_PACKET_BYTES ? mt_arena_take(arena, bytes) : NULL;
    bool is_whole =
        raw && mt_found_packet_expand(&piece, stacks->decompressor, raw) &&
        (piece.header.codec == MT_CODEC_ZSTD || mt_crc(MT_CRC_SEED, raw, bytes) == piece.header.payload_crc);
    return is_whole ? (struct mt_cursor){raw, raw + bytes, false} : (struct mt_cursor){0};
}

static void add_packet(const struct mt_stacks *stacks, struct mt_own_definitions *definitions,
                       const struct mt_found_packet *packet)
{
    if (packet->header.channel != MT_CHANNEL_DEFINITIONS)
        return;
    struct mt_cursor records = copy_piece(stacks, definitions->ids.arena, packet);
    while (records.at < records.end && !records.overrun) {
        uint8_t kind = *records.at++;
        take_record(definitions, kind, mt_take_bytes(&records));
    }
}

static void add_mark_ring(struct mt_own_definitions *definitions, const struct mt_found_packet *packet)
{
    uint32_t bytes = packet->header.stored_bytes, before = definitions->marks.count;
    uint8_t *copy = bytes <= MT_MAX_PACKET_BYTES ? mt_arena_take(definitions->ids.arena, bytes) : NULL;
    if (!copy)
        return;
    struct mt_mark_ring_reader ring = {.rest = {copy, mempcpy(copy, packet->payload, bytes), false}};
    while (mt_mark_ring_take(&ring))
        take_record(definitions, MT_RECORD_MARK, ring.fields);
    definitions->marks_dropped += mt_mark_ring_dropped(&ring, definitions->marks.count - before);
}

void mt_stacks_add_packet(struct mt_stacks *stacks, const struct mt_found_packet *packet)
{
    if (packet->header.kind == MT_PACKET_MARK_RING)
        add_mark_ring(&stacks->own, packet);
    add_packet(stacks, &stacks->own, packet);
}

bool mt_stacks_read_ancestors(struct mt_stacks *stacks)
{
    const struct mt_census *census = stacks->census;
    if (stacks->walk.run) {
        const struct mt_census_process *ancestor = mt_census_process(census, stacks->reading);
        struct mt_found_packet packet;
        if (mt_census_walk(census, &stacks->walk, &packet) && packet.header.process == ancestor->number)
            add_packet(stacks, mt_table_row(&stacks->ancestors, ancestor->definitions), &packet);
        return false;
    }
    uint32_t row = mt_census_process(census, stacks->process)->parent;
    while (row && mt_census_process(census, row)->definitions)
        row = mt_census_process(census, row)->parent;
    if (!row)
        return true;
    init_definitions(mt_table_append(&stacks->ancestors), stacks->totals->arena);
    mt_census_process(census, row)->definitions = stacks->ancestors.count;
    stacks->reading = row;
    stacks->walk = (struct mt_packet_walk){mt_census_process(census, row)->first_run, 0};
    return false;
}

static struct mt_defined_id *find(struct mt_stacks *stacks, enum mt_id_space space, uint64_t id)
{
    const struct mt_census_process *owner = mt_census_process(stacks->census, stacks->process);
    const struct mt_own_definitions *definitions = &stacks->own;
    while (id < owner->first_own[space] && owner->parent) {
        owner = mt_census_process(stacks->census, owner->parent);
        definitions = mt_table_row(&stacks->ancestors, owner->definitions);
    }
    uint64_t key = (uint64_t)space << 32 | (uint32_t)id;
    uint32_t row = MT_TABLE_FIND(&definitions->ids, &key);
    stacks->undefined |= !row;
    return row ? mt_table_row(&definitions->ids, row) : NULL;
}

static struct mt_cursor fields_of(const struct mt_defined_id *defined)
{
    return (struct mt_cursor){defined->fields, defined->fields + defined->bytes, false};
}

/* Its fields in the totals are those in `stacks->fields` up to `at`, and then `rest`. */
static uint32_t merge(struct mt_stacks *stacks, struct mt_defined_id *defined, uint8_t *at,
                      struct mt_cursor rest)
{
    size_t bytes = (size_t)(rest.end - rest.at), before = (size_t)(at - stacks->fields);
    if (before + bytes <= sizeof stacks->fields) {
        memcpy(at, rest.at, bytes);
        defined->merged = mt_totals_define(stacks->totals, defined->kind, stacks->fields, before + bytes);
    }
    stacks->undefined |= !defined->merged;
    return defined->merged;
}

/* A module is merged as if it had been loaded at address 0, from the start. */
static uint32_t merged_module(struct mt_stacks *stacks, uint64_t id)
{
    struct mt_defined_id *module = id ? find(stacks, MT_IDS_OF_MODULES, id) : NULL;
    if (!module || module->merged)
        return module ? module->merged : 0;
    struct mt_cursor fields = fields_of(module);
    struct {
        uint64_t flags, time_ns, bias, start, end;
    } place;
    MT_TAKE_NUMBERS(&fields, &place);
    const uint64_t numbers[] = {place.flags, 0, 0, place.start - place.bias, place.end - place.bias};
    return merge(stacks, module, mt_put_numbers(stacks->fields, numbers, sizeof numbers), fields);
}

static uint32_t merged_site(struct mt_stacks *stacks, uint64_t id)
{
    struct mt_defined_id *site = find(stacks, MT_IDS_OF_SITES, id);
    if (!site || site->merged)
        return site ? site->merged : 0;
    struct mt_cursor fields = fields_of(site);
    uint8_t *at = stacks->fields;
    if (site->kind == MT_RECORD_SITE)
        at = mt_put_number(at, merged_module(stacks, mt_take_number(&fields)));
    return stacks->undefined ? 0 : merge(stacks, site, at, fields);
}

uint32_t mt_stacks_name(struct mt_stacks *stacks, uint64_t id)
{
    if (id < MT_FIRST_NAME)
        return (uint32_t)id;
    struct mt_defined_id *name = find(stacks, MT_IDS_OF_NAMES, id);
    if (!name || name->merged)
        return name ? name->merged : 0;
    return merge(stacks, name, stacks->fields, fields_of(name));
}

uint32_t mt_stacks_node(struct mt_stacks *stacks, uint32_t id)
{
    size_t depth = 0;
    while (id >= MT_FIRST_NODE) {
        struct mt_defined_id *node = find(stacks, MT_IDS_OF_NODES, id);
        stacks->undefined |= node && !node->merged && depth == MT_COUNT(stacks->chain);
        if (!node || stacks->undefined)
            return 0;
        if (node->merged) {
            id = node->merged;
            break;
        }
        stacks->chain[depth++] = node;
        id = node->node.parent;
    }
    while (depth--) {
        uint32_t site = merged_site(stacks, stacks->chain[depth]->node.site);
        if (stacks->undefined)
            return 0;
        id = stacks->chain[depth]->merged = mt_totals_node(stacks->totals, id, site);
    }
    return id;
}
