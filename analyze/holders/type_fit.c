/* type_fit.c: checks a claim against the block that the pointer leads to. */
#include "holders/type_shapes.h"

enum {
    MAX_INSPECTED = 32, /* pointers of a block that may be an array */
    LEAST_REPEATS = 2,  /* a loop may well fill two members of a struct */
    MAX_CLOSURE_BYTES = 128,
    BTREE_EDGES = 12,
    GNU_CHUNK_BYTES = 512,
    LLVM_CHUNK_BYTES = 4096,
    LLVM_LEAST_CHUNK = 16,
};

static const struct mt_claim misfit = {MT_SHAPE_OPAQUE, MT_EVIDENCE_NONE};

static bool has_pointers(const struct mt_heap_graph *graph, uint32_t block)
{
    return graph->first_pointer[block] < graph->first_pointer[block + 1];
}

static struct mt_claim as_array(struct mt_shapes *shapes, const struct mt_shape *shape, uint64_t start,
                                enum mt_evidence evidence)
{
    struct mt_shape array = {
        .kind = MT_SHAPE_ARRAY, .type = shape->type, .start = start, .label = shape->label};
    return (struct mt_claim){mt_shapes_add(shapes, array), evidence};
}

static uint32_t node_of(const struct mt_heap_graph *graph, uint32_t block)
{
    return g_array_index(graph->origins, struct mt_graph_origin, graph->blocks[block].origin).node;
}

/* Whether an earlier element points, from the same member, to a block that the same stack allocated. */
static bool repeats(const struct mt_heap_graph *graph, uint32_t first, uint32_t pointer,
                    uint64_t element_bytes)
{
    uint32_t node = node_of(graph, graph->targets[pointer]);
    for (uint32_t earlier = first; node && earlier < pointer; earlier++)
        if ((graph->offsets[pointer] - graph->offsets[earlier]) % element_bytes == 0 &&
            node_of(graph, graph->targets[earlier]) == node)
            return true;
    return false;
}

/* A `T *` to a larger block leads to an array, or to a struct that starts with a T. Only an array has its
 * pointers where each T has them, and repeats them. Links among a list's nodes repeat too, and do not count.
 */
static bool has_array_pattern(struct mt_shapes *shapes, const struct mt_heap_graph *graph, uint32_t block,
                              uint32_t array)
{
    const struct mt_type *element = mt_shape_at(shapes, array)->type;
    uint32_t first = graph->first_pointer[block],
             count = MIN(graph->first_pointer[block + 1] - first, MAX_INSPECTED);
    unsigned repeat_count = 0;
    bool all_fit = element->kind == MT_TYPE_POINTER && count > 0;
    for (uint32_t pointer = first; pointer < first + count; pointer++) {
        uint32_t claimed = mt_claim_in_block(shapes, array, graph->offsets[pointer]).shape,
                 target = graph->targets[pointer];
        if (claimed == MT_SHAPE_NONE)
            return false;
        const struct mt_type *pointee = mt_shape_at(shapes, claimed)->type;
        bool is_link = node_of(graph, target) == node_of(graph, block) ||
                       (pointee && pointee->name && pointee->name == element->name);
        repeat_count += !is_link && repeats(graph, first, pointer, element->bytes);
        all_fit &= pointee && pointee->bytes == graph->blocks[target].bytes &&
                   pointee->bytes != graph->blocks[block].bytes;
    }
    return repeat_count >= LEAST_REPEATS || all_fit;
}

/* Programs add the elements to the array's offset, or to the size of the struct. */
static bool fits_flexible_array(const struct mt_shape *shape, uint64_t bytes)
{
    return bytes >= shape->elements_start &&
           ((bytes - shape->elements_start) % shape->element->bytes == 0 ||
            (bytes >= shape->type->bytes && (bytes - shape->type->bytes) % shape->element->bytes == 0));
}

static bool starts_with_class(struct mt_shapes *shapes, const struct mt_type *type, uint32_t class_label)
{
    for (unsigned depth = 0; depth < MT_MAX_TYPE_DEPTH && type->kind == MT_TYPE_STRUCT; depth++) {
        if (mt_type_is_polymorphic(type))
            return mt_label_of_type(shapes, type) == class_label;
        const struct mt_type_member *first = mt_type_member_at(type, 0);
        if (!first)
            break;
        type = first->type;
    }
    return false;
}

static struct mt_claim fit_object(struct mt_shapes *shapes, const struct mt_heap_graph *graph,
                                  struct mt_claim claim, uint32_t block, uint32_t class_label)
{
    const struct mt_shape *shape = mt_shape_at(shapes, claim.shape);
    uint64_t bytes = graph->blocks[block].bytes;
    /* It may be a base class, of any size. */
    if (mt_type_is_polymorphic(shape->type))
        return bytes == shape->type->bytes && class_label == shape->label ? claim : misfit;
    /* The vtable is then that of its first member, and bears the claim out. */
    if (bytes == shape->type->bytes && class_label && claim.evidence == MT_EVIDENCE_POINTER &&
        starts_with_class(shapes, shape->type, class_label))
        return (struct mt_claim){claim.shape, MT_EVIDENCE_CONTAINER};
    if (bytes == shape->type->bytes || (shape->element && fits_flexible_array(shape, bytes)))
        return claim;
    if (bytes == 0 || bytes % shape->type->bytes != 0 || !has_pointers(graph, block))
        return misfit;
    struct mt_claim array = as_array(shapes, shape, 0, MIN(claim.evidence, MT_EVIDENCE_UNSIZED));
    return has_array_pattern(shapes, graph, block, array.shape) ? array : misfit;
}

/* A hash table's node may end in the key's hash. */
static bool is_node(const struct mt_shape *shape, uint64_t bytes)
{
    uint64_t alignment = MAX(mt_type_alignment(shape->type), MT_POINTER_BYTES);
    uint64_t least = mt_round_up(shape->start + shape->type->bytes, alignment);
    return bytes == least || bytes == least + alignment;
}

static bool is_chunk(uint64_t bytes, uint64_t element_bytes)
{
    return bytes == MAX(GNU_CHUNK_BYTES / element_bytes, 1) * element_bytes ||
           bytes == MAX(LLVM_CHUNK_BYTES / element_bytes, LLVM_LEAST_CHUNK) * element_bytes;
}

/* After the elements come a control byte for each, and one more group of 8 or 16. */
static bool is_table(uint64_t bytes, uint64_t control_offset, uint64_t element_bytes)
{
    for (uint64_t group = 8; group <= 16 && control_offset + group < bytes; group *= 2) {
        uint64_t buckets = bytes - control_offset - group;
        if ((buckets & (buckets - 1)) == 0 && control_offset % buckets == 0 &&
            control_offset / buckets == element_bytes)
            return true;
    }
    return false;
}

static bool fits_from_start(const struct mt_heap_graph *graph, const struct mt_shape *shape,
                            enum mt_evidence evidence, const struct mt_sighting *pointer)
{
    const struct mt_graph_block *block = &graph->blocks[pointer->target];
    uint64_t bytes = block->bytes;
    switch (shape->kind) {
    case MT_SHAPE_NODE:
        return is_node(shape, bytes);
    case MT_SHAPE_BTREE:
        return bytes == shape->type->bytes ||
               bytes == shape->type->bytes + (uint64_t)BTREE_EDGES * MT_POINTER_BYTES;
    case MT_SHAPE_VECTOR: /* in an arena, its capacity ends before the block does */
        return bytes % shape->type->bytes == 0 && pointer->following[1] >= MIN(bytes, UINT32_MAX);
    case MT_SHAPE_ARRAY:
        return bytes % shape->type->bytes == 0;
    case MT_SHAPE_CHUNK:
        return is_chunk(bytes, shape->type->bytes);
    case MT_SHAPE_BUCKETS:
    case MT_SHAPE_DEQUE_MAP:
        return bytes % MT_POINTER_BYTES == 0;
    case MT_SHAPE_TEXT: /* any size fits, so a leftover pointer needs another check */
        return evidence > MT_EVIDENCE_DOUBTFUL || (!block->vtable && !has_pointers(graph, pointer->target));
    case MT_SHAPE_CLOSURE: /* it may be a captured object, so hide only a small step on the way to others */
        return !block->vtable && bytes <= MAX_CLOSURE_BYTES && has_pointers(graph, pointer->target);
    default:
        return false;
    }
}

struct mt_claim mt_claim_fit(struct mt_shapes *shapes, const struct mt_heap_graph *graph,
                             struct mt_claim claim, const struct mt_sighting *pointer, uint32_t class_label)
{
    const struct mt_shape *shape = mt_shape_at(shapes, claim.shape);
    uint64_t bytes = graph->blocks[pointer->target].bytes, offset = pointer->target_offset;
    if (shape->kind == MT_SHAPE_TABLE)
        return is_table(bytes, offset, shape->type->bytes) ? claim : misfit;
    if (offset == 0 && shape->kind == MT_SHAPE_OBJECT)
        return fit_object(shapes, graph, claim, pointer->target, class_label);
    if (offset == 0)
        return fits_from_start(graph, shape, claim.evidence, pointer) ? claim : misfit;
    /* new[] puts the count before elements that have a destructor. */
    bool has_count = shape->kind == MT_SHAPE_ARRAY && !shape->type->is_rust &&
                     shape->type->kind == MT_TYPE_STRUCT &&
                     offset == MAX(mt_type_alignment(shape->type), MT_POINTER_BYTES) && offset < bytes &&
                     (bytes - offset) % shape->type->bytes == 0;
    return has_count ? as_array(shapes, shape, offset, claim.evidence) : misfit;
}
