#include "trace/heap_graph.h"

#include "base/huge_pages.h"
#include "common/event.h"

#include <errno.h>

/* An array of like blocks compresses to almost nothing. */
enum { BASE_BYTES = 64 << 20, BYTES_PER_STORED_BYTE = 1 << 16, BYTES_PER_BLOCK = 32, BYTES_PER_POINTER = 12 };

/* Blocks or pointers, with the roots. Their numbers leave the top bit free. */
enum { MOST_ITEMS = INT32_MAX - 256 };

struct loader {
    struct mt_heap_graph *graph;
    const struct mt_snapshot_facts *facts;
    GStringChunk *strings;
    struct mt_map contexts, origins; /* thread and scope to their number; node and that to 1 + index */
    uint32_t blocks, pointers;       /* read so far */
    uint32_t holders;                /* whose first pointer is known */
};

static uint32_t take_up_to(struct mt_cursor *fields, uint64_t most)
{
    uint64_t value = mt_take_number(fields);
    fields->overrun |= value > most;
    return value > most ? 0 : (uint32_t)value;
}

static uint32_t take_offset(struct mt_cursor *fields)
{
    uint64_t value = mt_take_number(fields);
    return (uint32_t)MIN(value, UINT32_MAX);
}

static bool has_more(const struct mt_cursor *fields)
{
    return fields->at < fields->end && !fields->overrun;
}

static void take_vtable(struct loader *loader, struct mt_cursor *fields)
{
    struct mt_graph_vtable vtable = {.module = take_up_to(fields, loader->graph->modules->len) - 1};
    vtable.offset = mt_take_number(fields);
    vtable.rtti_name = mt_take_string(fields, loader->strings);
    fields->overrun |= vtable.module == UINT32_MAX;
    g_array_append_val(loader->graph->vtables, vtable);
}

static void take_thread(struct loader *loader, struct mt_cursor *fields)
{
    struct mt_graph_thread thread = {.tid = mt_take_number(fields)};
    thread.name = mt_take_string(fields, loader->strings);
    g_array_append_val(loader->graph->threads, thread);
}

static void take_roots(struct loader *loader, struct mt_cursor *fields)
{
    struct mt_heap_graph *graph = loader->graph;
    for (struct mt_graph_root root = {0}; has_more(fields);) {
        uint64_t kind = mt_take_number(fields);
        root.kind = kind < MT_ROOT_KIND_COUNT ? (enum mt_root_kind)kind : MT_ROOT_DECLARED;
        root.module = take_up_to(fields, graph->modules->len);
        root.thread = take_up_to(fields, graph->threads->len);
        root.depth = take_up_to(fields, UINT32_MAX);
        root.offset += (uint64_t)mt_unzigzag(mt_take_number(fields));
        root.target += (uint32_t)mt_unzigzag(mt_take_number(fields));
        root.target_offset = take_offset(fields);
        fields->overrun |= root.target >= graph->block_count || graph->roots->len >= loader->facts->roots;
        g_array_append_val(graph->roots, root);
    }
}

static uint32_t origin_index(struct loader *loader, const struct mt_graph_origin *origin)
{
    uint64_t *context = mt_map_claim(&loader->contexts, mt_map_pair(origin->thread, origin->scope));
    if (!*context)
        *context = loader->contexts.count;
    uint64_t *index = mt_map_claim(&loader->origins, mt_map_pair(origin->node, (uint32_t)*context));
    if (!*index)
        *index = g_array_append_vals(loader->graph->origins, origin, 1)->len;
    return (uint32_t)*index - 1;
}

static void take_blocks(struct loader *loader, struct mt_cursor *fields)
{
    struct mt_heap_graph *graph = loader->graph;
    struct mt_graph_origin origin = {0};
    uint32_t index = UINT32_MAX;
    for (uint64_t born_ns = 0; has_more(fields); loader->blocks++) {
        unsigned flags = take_up_to(fields, 2 * MT_BLOCK_PINS - 1);
        uint64_t bytes = mt_take_number(fields);
        uint32_t node_change = (uint32_t)mt_unzigzag(mt_take_number(fields));
        origin.node += node_change;
        born_ns += (uint64_t)mt_unzigzag(mt_take_number(fields));
        if (flags & MT_BLOCK_NEW_CONTEXT) {
            origin.thread = take_up_to(fields, UINT32_MAX);
            origin.scope = take_up_to(fields, UINT32_MAX);
        }
        if (node_change || flags & MT_BLOCK_NEW_CONTEXT || index == UINT32_MAX)
            index = origin_index(loader, &origin);
        uint32_t vtable = flags & MT_BLOCK_HAS_VTABLE ? take_up_to(fields, graph->vtables->len) : 0;
        uint32_t pinned_bytes = flags & MT_BLOCK_PINS ? take_up_to(fields, UINT32_MAX) : 0;
        fields->overrun |= loader->blocks == graph->block_count || bytes > MT_GUARDED_MAX;
        if (fields->overrun)
            return;
        graph->blocks[loader->blocks] = (struct mt_graph_block){bytes, flags, index, vtable};
        if (graph->born_ns)
            graph->born_ns[loader->blocks] = born_ns;
        if (graph->pinned_bytes)
            graph->pinned_bytes[loader->blocks] = pinned_bytes;
    }
}

static void begin_holders(struct loader *loader, uint32_t last)
{
    while (loader->holders <= last)
        loader->graph->first_pointer[loader->holders++] = loader->pointers;
}

static void take_pointers(struct loader *loader, struct mt_cursor *fields)
{
    struct mt_heap_graph *graph = loader->graph;
    for (uint64_t holder = 0, offset = 0; has_more(fields); loader->pointers++) {
        uint32_t step = take_up_to(fields, UINT32_MAX);
        holder += step;
        offset = (step ? 0 : offset) + sizeof(uint64_t) * take_offset(fields);
        uint64_t target = holder + (uint64_t)mt_unzigzag(mt_take_number(fields));
        uint32_t target_offset = take_offset(fields);
        fields->overrun |= holder >= graph->block_count || holder + 1 < loader->holders ||
                           target >= graph->block_count || loader->pointers == graph->pointer_count;
        if (fields->overrun)
            return;
        begin_holders(loader, (uint32_t)holder);
        graph->targets[loader->pointers] = (uint32_t)target;
        if (graph->offsets) {
            graph->offsets[loader->pointers] = (uint32_t)MIN(offset, UINT32_MAX);
            graph->target_offsets[loader->pointers] = target_offset;
        }
    }
}

static bool take_records(struct loader *loader, struct mt_cursor records)
{
    while (has_more(&records)) {
        uint8_t kind = *records.at++;
        struct mt_cursor fields = mt_take_bytes(&records);
        if (kind == MT_RECORD_MODULE) {
            mt_take_number(&fields); /* its id is its place */
            struct mt_module_definition module = mt_take_module(&fields, loader->strings);
            g_array_append_val(loader->graph->modules, module);
        } else if (kind == MT_RECORD_SNAPSHOT_VTABLE) {
            take_vtable(loader, &fields);
        } else if (kind == MT_RECORD_SNAPSHOT_THREAD) {
            take_thread(loader, &fields);
        } else if (kind == MT_RECORD_SNAPSHOT_ROOTS) {
            take_roots(loader, &fields);
        } else if (kind == MT_RECORD_SNAPSHOT_BLOCKS) {
            take_blocks(loader, &fields);
        } else if (kind == MT_RECORD_SNAPSHOT_POINTERS) {
            take_pointers(loader, &fields);
        }
        records.overrun |= fields.overrun;
    }
    return !records.overrun;
}

static int compare_pieces(const void *left, const void *right)
{
    const struct mt_piece *a = left, *b = right;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

/* Before any memory is taken on the word of its counts. */
static bool is_plausible(const struct mt_snapshot *snapshot)
{
    const struct mt_snapshot_facts *facts = &snapshot->facts;
    uint64_t raw_bytes = 0, stored_bytes = 0;
    for (guint i = 0; i < snapshot->packets->len; i++) {
        const struct mt_piece *piece = &g_array_index(snapshot->packets, struct mt_piece, i);
        raw_bytes += piece->raw_bytes;
        stored_bytes += piece->stored_bytes;
        if (piece->sequence != i + 1)
            return false;
    }
    return snapshot->packets->len == facts->packets &&
           MAX(facts->blocks, facts->pointers) + facts->roots < MOST_ITEMS &&
           4 * (facts->blocks + facts->pointers + facts->roots) <= raw_bytes &&
           raw_bytes * BYTES_PER_POINTER + facts->blocks * BYTES_PER_BLOCK <=
               BASE_BYTES + stored_bytes * BYTES_PER_STORED_BYTE;
}

static void *column(bool is_wanted, size_t count, size_t item_bytes, bool *has_failed)
{
    void *items = is_wanted ? g_try_malloc_n(count + 1, item_bytes) : NULL;
    *has_failed |= is_wanted && !items;
    return items ? mt_huge_pages_for(items) : NULL;
}

static int make_columns(struct mt_heap_graph *graph, unsigned columns)
{
    size_t blocks = graph->block_count, pointers = graph->pointer_count;
    bool has_failed = false;
    graph->blocks = column(true, blocks, sizeof *graph->blocks, &has_failed);
    graph->born_ns = column(columns & MT_GRAPH_TIMES, blocks, sizeof(uint64_t), &has_failed);
    graph->pinned_bytes = column(columns & MT_GRAPH_PINNED, blocks, sizeof(uint32_t), &has_failed);
    graph->first_pointer = column(true, blocks, sizeof(uint32_t), &has_failed);
    graph->targets = column(true, pointers, sizeof(uint32_t), &has_failed);
    graph->offsets = column(columns & MT_GRAPH_OFFSETS, pointers, sizeof(uint32_t), &has_failed);
    graph->target_offsets = column(columns & MT_GRAPH_OFFSETS, pointers, sizeof(uint32_t), &has_failed);
    return has_failed ? -ENOMEM : 0;
}

static int read_packets(struct loader *loader, struct mt_file *file, const GArray *packets)
{
    g_autoptr(GByteArray) raw = g_byte_array_new();
    for (guint i = 0; i < packets->len; i++)
        if (mt_file_load(file, &g_array_index(packets, struct mt_piece, i), raw) < 0 ||
            !take_records(loader, (struct mt_cursor){raw->data, raw->data + raw->len, false}))
            return -EBADMSG;
    const struct mt_heap_graph *graph = loader->graph;
    begin_holders(loader, graph->block_count);
    return loader->blocks == graph->block_count && loader->pointers == graph->pointer_count &&
                   graph->roots->len == loader->facts->roots
               ? 0
               : -EBADMSG;
}

int mt_heap_graph_load(struct mt_heap_graph *graph, struct mt_trace *trace,
                       const struct mt_snapshot *snapshot, unsigned columns)
{
    *graph = (struct mt_heap_graph){
        .block_count = (uint32_t)snapshot->facts.blocks,
        .pointer_count = (uint32_t)snapshot->facts.pointers,
        .origins = g_array_new(FALSE, FALSE, sizeof(struct mt_graph_origin)),
        .vtables = g_array_new(FALSE, FALSE, sizeof(struct mt_graph_vtable)),
        .threads = g_array_new(FALSE, FALSE, sizeof(struct mt_graph_thread)),
        .roots = g_array_new(FALSE, FALSE, sizeof(struct mt_graph_root)),
        .modules = g_array_new(FALSE, FALSE, sizeof(struct mt_module_definition)),
    };
    g_array_sort(snapshot->packets, compare_pieces);
    int rc = is_plausible(snapshot) ? make_columns(graph, columns) : -EBADMSG;
    struct loader loader = {graph, &snapshot->facts, .strings = trace->strings};
    if (rc == 0)
        rc = read_packets(&loader, &trace->file, snapshot->packets);
    mt_map_clear(&loader.contexts);
    mt_map_clear(&loader.origins);
    return rc;
}

void mt_heap_graph_clear(struct mt_heap_graph *graph)
{
    void *columns[] = {graph->blocks,  graph->born_ns, graph->pinned_bytes,  graph->first_pointer,
                       graph->targets, graph->offsets, graph->target_offsets};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        g_free(columns[i]);
    GArray *tables[] = {graph->origins, graph->vtables, graph->threads, graph->roots, graph->modules};
    for (size_t i = 0; i < G_N_ELEMENTS(tables) && tables[i]; i++)
        g_array_unref(tables[i]);
    *graph = (struct mt_heap_graph){0};
}
