/* type_spread.c: a first pass follows every claim that fits. Where claims on a block differ, it raises the
 * *bar*: the least evidence that the block accepts. Types that came by way of a block which lost its own are
 * unfounded too, so a second pass then starts again with the bars in place. */
#include "holders/type_spread.h"

#include "base/huge_pages.h"
#include "holders/type_shapes.h"

struct block_state {
    uint8_t evidence : 3, bar : 3;
    uint8_t has_unknown_owner : 1; /* a pointer that says nothing leads to its start */
    uint8_t has_inner_pointer : 1; /* likewise, to its inside */
};

struct pending_block {
    uint32_t block, used_bytes;
};

struct spread {
    const struct mt_heap_graph *graph;
    const struct mt_root_place *places;
    struct mt_shapes shapes;
    struct mt_vtable_claim *vtables;
    uint32_t *block_shapes;
    bool *is_weak;
    struct block_state *states;
    GArray *pending;    /* a stack of the blocks whose pointers are still to be followed */
    bool has_withdrawn; /* a shape from a block that has pointers */
};

static void set_shape(struct spread *spread, uint32_t block, struct mt_claim claim)
{
    const uint32_t *first_pointer = spread->graph->first_pointer;
    spread->has_withdrawn |= spread->block_shapes[block] && first_pointer[block] < first_pointer[block + 1];
    spread->block_shapes[block] = claim.shape;
    spread->states[block].evidence = claim.evidence;
}

static void raise_bar(struct spread *spread, uint32_t block, enum mt_evidence beaten)
{
    struct block_state *state = &spread->states[block];
    state->bar = MAX(state->bar, beaten + 1);
    if (state->evidence <= beaten)
        set_shape(spread, block, (struct mt_claim){0});
}

/* Returns whether the block has taken a new shape. */
static bool make_claim(struct spread *spread, uint32_t block, struct mt_claim claim)
{
    struct block_state *state = &spread->states[block];
    uint32_t shape = spread->block_shapes[block];
    if (claim.evidence < state->bar)
        return false;
    /* Storage has one owner, so a second std::function shows that both have captured a pointer. */
    if (shape && claim.evidence != MT_EVIDENCE_CLOSURE &&
        mt_shapes_agree(&spread->shapes, shape, claim.shape)) {
        state->evidence = MAX(state->evidence, claim.evidence);
        return false;
    }
    if (shape)
        raise_bar(spread, block, MIN(state->evidence, claim.evidence));
    if (claim.evidence < state->bar)
        return false;
    set_shape(spread, block, claim);
    return true;
}

static void note_unexplained(struct spread *spread, uint32_t target, uint32_t target_offset)
{
    if (target_offset == 0)
        spread->states[target].has_unknown_owner = true;
    else
        spread->states[target].has_inner_pointer = true;
}

/* Along a long list, nearly every read misses the cache. These can wait for memory together. */
static inline __attribute__((always_inline)) void prefetch_block(const struct spread *spread, uint32_t block)
{
    __builtin_prefetch(&spread->graph->first_pointer[block]);
    __builtin_prefetch(&spread->graph->blocks[block]);
    __builtin_prefetch(&spread->block_shapes[block]);
    __builtin_prefetch(&spread->states[block]);
}

static inline __attribute__((always_inline)) void prefetch_pointers(const struct mt_heap_graph *graph,
                                                                    uint32_t block)
{
    uint32_t first = graph->first_pointer[block];
    __builtin_prefetch(graph->targets + first);
    __builtin_prefetch(graph->offsets + first);
    __builtin_prefetch(graph->target_offsets + first);
}

static void follow(struct spread *spread, struct mt_claim claim, const struct mt_sighting *pointer)
{
    if (claim.shape == MT_SHAPE_BORROWED || claim.shape == MT_SHAPE_WEAK)
        return;
    prefetch_pointers(spread->graph, pointer->target);
    uint32_t vtable = spread->graph->blocks[pointer->target].vtable;
    if (claim.evidence)
        claim = mt_claim_fit(&spread->shapes, spread->graph, claim, pointer,
                             mt_shape_at(&spread->shapes, spread->vtables[vtable].claim.shape)->label);
    if (!claim.evidence) {
        note_unexplained(spread, pointer->target, pointer->target_offset);
        return;
    }
    if (!make_claim(spread, pointer->target, claim))
        return;
    enum mt_shape_kind kind = mt_shape_at(&spread->shapes, claim.shape)->kind;
    struct pending_block pending = {pointer->target, kind == MT_SHAPE_VECTOR  ? pointer->following[0]
                                                     : kind == MT_SHAPE_TABLE ? pointer->target_offset
                                                                              : UINT32_MAX};
    if (spread->graph->first_pointer[pending.block] < spread->graph->first_pointer[pending.block + 1])
        g_array_append_val(spread->pending, pending);
}

static struct mt_sighting sighting_in_block(const struct mt_heap_graph *graph, uint32_t pointer, uint32_t end)
{
    struct mt_sighting sighting = {
        graph->targets[pointer], graph->target_offsets[pointer], {UINT32_MAX, UINT32_MAX}};
    for (uint32_t i = 1; i <= G_N_ELEMENTS(sighting.following) && i < end - pointer; i++)
        if (graph->targets[pointer + i] == sighting.target &&
            graph->offsets[pointer + i] == graph->offsets[pointer] + i * MT_POINTER_BYTES)
            sighting.following[i - 1] = graph->target_offsets[pointer + i];
    return sighting;
}

static struct mt_sighting sighting_in_root(const GArray *roots, guint number)
{
    const struct mt_graph_root *root = &g_array_index(roots, struct mt_graph_root, number);
    struct mt_sighting sighting = {root->target, root->target_offset, {UINT32_MAX, UINT32_MAX}};
    for (uint64_t i = 1; i <= G_N_ELEMENTS(sighting.following) && i < roots->len - number; i++)
        if (root[i].target == root->target && root[i].offset == root->offset + i * MT_POINTER_BYTES)
            sighting.following[i - 1] = root[i].target_offset;
    return sighting;
}

static void follow_block(struct spread *spread, struct pending_block holder)
{
    const struct mt_heap_graph *graph = spread->graph;
    uint32_t shape = spread->block_shapes[holder.block], end = graph->first_pointer[holder.block + 1];
    for (uint32_t pointer = graph->first_pointer[holder.block]; shape && pointer < end; pointer++) {
        if (graph->offsets[pointer] >= holder.used_bytes) {
            spread->is_weak[pointer] = holder.used_bytes < UINT32_MAX;
            continue;
        }
        prefetch_block(spread, graph->targets[pointer]);
        struct mt_claim claim = mt_claim_in_block(&spread->shapes, shape, graph->offsets[pointer]);
        spread->is_weak[pointer] = claim.shape == MT_SHAPE_WEAK;
        /* A node's links also lead back to the container itself, which may be a block of a node's size. */
        if (claim.shape == shape && claim.evidence == MT_EVIDENCE_CONTAINER &&
            spread->block_shapes[graph->targets[pointer]] &&
            mt_shape_at(&spread->shapes, shape)->kind == MT_SHAPE_NODE)
            continue;
        struct mt_sighting sighting = sighting_in_block(graph, pointer, end);
        follow(spread, claim, &sighting);
    }
}

static void follow_pending(struct spread *spread)
{
    for (GArray *pending = spread->pending; pending->len > 0;) {
        struct pending_block holder = g_array_index(pending, struct pending_block, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        follow_block(spread, holder);
    }
}

static void run_pass(struct spread *spread)
{
    const struct mt_heap_graph *graph = spread->graph;
    for (guint i = 0; i < graph->roots->len; i++) {
        const struct mt_root_place *place = &spread->places[i];
        struct mt_sighting sighting = sighting_in_root(graph->roots, i);
        struct mt_claim claim = place->type
                                    ? mt_claim_in_variable(&spread->shapes, place->type, place->offset)
                                    : (struct mt_claim){0};
        spread->is_weak[(size_t)graph->pointer_count + i] = claim.shape == MT_SHAPE_WEAK;
        follow(spread, claim, &sighting);
        follow_pending(spread);
    }
    for (uint32_t block = 0; block < graph->block_count; block++) {
        const struct mt_vtable_claim *vtable = &spread->vtables[graph->blocks[block].vtable];
        if (vtable->claim.shape && vtable->bytes == graph->blocks[block].bytes &&
            make_claim(spread, block, vtable->claim)) {
            follow_block(spread, (struct pending_block){block, UINT32_MAX});
            follow_pending(spread);
        }
    }
}

static bool is_suspect(struct block_state state)
{
    if (state.evidence == MT_EVIDENCE_CLOSURE)
        return state.has_unknown_owner || state.has_inner_pointer;
    return state.evidence == MT_EVIDENCE_DOUBTFUL && state.has_unknown_owner;
}

/* Blocks of one kind: the same stack allocated them, and they go by the same name. */
static uint64_t kind_of(const struct spread *spread, uint32_t block)
{
    const struct mt_heap_graph *graph = spread->graph;
    return mt_map_pair(
        g_array_index(graph->origins, struct mt_graph_origin, graph->blocks[block].origin).node,
        mt_shape_at(&spread->shapes, spread->block_shapes[block])->label);
}

/* A leftover pointer may lead to memory that has been freed and used again. The new block then has an owner
 * of its own. So a doubtful claim falls if a pointer that says nothing leads to the block too, unless another
 * block of its kind is above suspicion. */
static void withdraw_suspects(struct spread *spread)
{
    const struct mt_heap_graph *graph = spread->graph;
    for (uint32_t block = 0; block < graph->block_count; block++)
        for (uint32_t pointer = graph->first_pointer[block];
             !spread->block_shapes[block] && pointer < graph->first_pointer[block + 1]; pointer++)
            note_unexplained(spread, graph->targets[pointer], graph->target_offsets[pointer]);
    struct mt_map trusted = {0};
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (spread->block_shapes[block] && !is_suspect(spread->states[block]))
            *mt_map_claim(&trusted, kind_of(spread, block)) = true;
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (is_suspect(spread->states[block]) && !mt_map_get(&trusted, kind_of(spread, block)))
            raise_bar(spread, block, MT_EVIDENCE_DOUBTFUL);
    mt_map_clear(&trusted);
}

void mt_types_spread(struct mt_graph_names *names, const struct mt_heap_graph *graph,
                     struct mt_symbols *symbols, const struct mt_root_place *places)
{
    struct spread spread = {.graph = graph,
                            .places = places,
                            .block_shapes = names->block_types,
                            .is_weak = names->is_weak,
                            .states = mt_huge_pages_for(g_new0(struct block_state, graph->block_count + 1)),
                            .pending = g_array_new(FALSE, FALSE, sizeof(struct pending_block))};
    mt_shapes_init(&spread.shapes, names);
    spread.vtables = mt_vtable_claims(&spread.shapes, graph, symbols);
    run_pass(&spread);
    withdraw_suspects(&spread);
    if (spread.has_withdrawn) {
        for (uint32_t block = 0; block < graph->block_count; block++)
            set_shape(&spread, block, (struct mt_claim){0});
        memset(spread.is_weak, false, graph->pointer_count);
        run_pass(&spread);
    }
    for (uint32_t block = 0; block < graph->block_count; block++)
        names->block_types[block] = mt_shape_at(&spread.shapes, spread.block_shapes[block])->label;
    mt_shapes_clear(&spread.shapes);
    g_array_unref(spread.pending);
    g_free(spread.vtables);
    g_free(spread.states);
}
