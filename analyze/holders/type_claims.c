/* type_claims.c: descends through a type to the member at an offset, and says what that points to. */
#include "holders/type_containers.h"

enum {
    MAX_STEPS = 4000,           /* unions branch, and a damaged file can nest them without end */
    MAX_CACHED_OFFSET = 1 << 14 /* larger types are mostly arrays, whose offsets do not come again */
};

struct descent {
    struct mt_shapes *shapes;
    unsigned steps;
};

/* Where a descent has got to. */
struct position {
    const struct mt_type *type;
    uint64_t offset;
    const struct mt_type_member *member; /* the last one passed, or NULL */
    const struct mt_type *container;     /* the standard container that this is a part of, or NULL */
    unsigned depth;
};

static const struct mt_claim none = {MT_SHAPE_NONE, MT_EVIDENCE_NONE},
                             opaque = {MT_SHAPE_OPAQUE, MT_EVIDENCE_NONE},
                             borrowed = {MT_SHAPE_BORROWED, MT_EVIDENCE_NONE};

static struct mt_claim doubted(struct mt_claim claim)
{
    return (struct mt_claim){claim.shape, MIN(claim.evidence, MT_EVIDENCE_DOUBTFUL)};
}

/* A pointer to a number says nothing: C uses `char *` for memory of any kind. */
static struct mt_claim claim_of_pointer_to(struct mt_shapes *shapes, const struct mt_type *target)
{
    if (mt_container_is_internal(target))
        return borrowed;
    if (target->kind == MT_TYPE_UNKNOWN || target->kind == MT_TYPE_SCALAR || target->bytes == 0)
        return opaque;
    struct mt_shape shape = {
        .kind = MT_SHAPE_OBJECT, .type = target, .label = mt_label_of_type(shapes, target)};
    return (struct mt_claim){mt_shapes_add(shapes, shape), MT_EVIDENCE_POINTER};
}

static struct position inside(struct position outer, const struct mt_type_member *member)
{
    return (struct position){member->type, outer.offset - member->offset, member, outer.container,
                             outer.depth + 1};
}

static struct mt_claim claim_at(struct descent *descent, struct position at);

static struct mt_claim claim_in_struct(struct descent *descent, struct position at)
{
    const struct mt_type_member *member = mt_type_member_at(at.type, at.offset);
    return member ? claim_at(descent, inside(at, member)) : none;
}

/* Which member is in use is not known, so all that have a pointer there must agree. */
static struct mt_claim claim_in_union(struct descent *descent, struct position at)
{
    struct mt_claim agreed = none;
    const GArray *members = mt_type_members(at.type);
    for (guint i = 0; i < members->len; i++) {
        if (descent->steps++ > MAX_STEPS)
            return opaque;
        const struct mt_type_member *member = &g_array_index(members, struct mt_type_member, i);
        struct mt_claim claim =
            mt_type_member_covers(member, at.offset) ? claim_at(descent, inside(at, member)) : none;
        if (agreed.shape == MT_SHAPE_NONE)
            agreed = claim;
        else if (claim.shape != MT_SHAPE_NONE && !mt_shapes_agree(descent->shapes, agreed.shape, claim.shape))
            return opaque;
    }
    return doubted(agreed);
}

static struct mt_claim claim_in_array(struct descent *descent, struct position at)
{
    const struct mt_type *element = mt_type_target(at.type);
    if (element->bytes < MT_POINTER_BYTES)
        return opaque; /* storage for anything */
    return claim_at(descent,
                    (struct position){element, at.offset % element->bytes, NULL, NULL, at.depth + 1});
}

static struct mt_claim claim_in_pointer(struct mt_shapes *shapes, struct position at)
{
    if (at.offset != 0)
        return none;
    if (at.container && at.member && at.member->name)
        return mt_container_claim(shapes, at.container, at.member);
    return claim_of_pointer_to(shapes, mt_type_target(at.type));
}

/* Containers are built of others: a String of a Vec, and in libc++ a hash table of a unique_ptr. The outer
 * one decides, unless the inner one is its base class. */
static const struct mt_type *container_around(struct position at)
{
    if (!at.type->is_library)
        return at.type->name ? NULL : at.container; /* the user's comparator or allocator */
    bool is_base = at.member && !at.member->name;
    return (!at.container || is_base) && mt_container_is_known(at.type) ? at.type : at.container;
}

static struct mt_claim claim_at(struct descent *descent, struct position at)
{
    if (at.depth > MT_MAX_TYPE_DEPTH || descent->steps++ > MAX_STEPS)
        return opaque;
    if (at.type->kind == MT_TYPE_POINTER)
        return claim_in_pointer(descent->shapes, at);
    struct mt_claim claim;
    if (mt_container_claim_word(descent->shapes, at.type, at.offset, &claim))
        return claim;
    /* Raw storage for its argument, as in a std::variant. */
    if (g_str_has_prefix(at.type->short_name, "__gnu_cxx::__aligned_"))
        return claim_at(descent,
                        (struct position){mt_type_argument(at.type, 0), at.offset, NULL, NULL, at.depth + 1});
    at.container = container_around(at);
    switch (at.type->kind) {
    case MT_TYPE_STRUCT:
        return claim_in_struct(descent, at);
    case MT_TYPE_UNION:
        return claim_in_union(descent, at);
    case MT_TYPE_ARRAY:
        return claim_in_array(descent, at);
    default:
        return at.type->kind == MT_TYPE_SCALAR ? none : opaque;
    }
}

static struct mt_claim claim_in_type(struct mt_shapes *shapes, const struct mt_type *type, uint64_t offset)
{
    return claim_at(&(struct descent){.shapes = shapes}, (struct position){.type = type, .offset = offset});
}

struct mt_claim mt_claim_in_variable(struct mt_shapes *shapes, const struct mt_type *type, uint64_t offset)
{
    if (type->kind != MT_TYPE_ARRAY)
        return claim_in_type(shapes, type, offset);
    uint32_t array =
        mt_shapes_add(shapes, (struct mt_shape){.kind = MT_SHAPE_ARRAY, .type = mt_type_target(type)});
    return offset <= UINT32_MAX ? mt_claim_in_block(shapes, array, (uint32_t)offset) : opaque;
}

static struct mt_claim claim_of_chunk(struct mt_shapes *shapes, const struct mt_type *element)
{
    struct mt_shape chunk = {
        .kind = MT_SHAPE_CHUNK, .type = element, .label = mt_label_of_type(shapes, element)};
    return (struct mt_claim){mt_shapes_add(shapes, chunk), MT_EVIDENCE_DOUBTFUL};
}

static struct mt_claim claim_in_shape(struct mt_shapes *shapes, uint32_t number, uint64_t offset)
{
    const struct mt_shape *shape = mt_shape_at(shapes, number);
    if (!shape->type)
        return opaque;
    if (shape->element && offset >= shape->elements_start) {
        struct mt_claim claim = claim_in_type(shapes, shape->element, offset - shape->elements_start);
        return shape->kind == MT_SHAPE_VECTOR ? claim : doubted(claim);
    }
    bool is_in_type = offset >= shape->start && offset - shape->start < shape->type->bytes;
    switch (shape->kind) {
    case MT_SHAPE_TEXT:
    case MT_SHAPE_BUCKETS:
        return borrowed;
    case MT_SHAPE_DEQUE_MAP:
        return claim_of_chunk(shapes, shape->type);
    case MT_SHAPE_CONTROL:
        return offset == shape->start ? claim_of_pointer_to(shapes, shape->type) : opaque;
    case MT_SHAPE_NODE:
        if (!is_in_type)
            return offset < shape->start ? (struct mt_claim){number, MT_EVIDENCE_CONTAINER} : borrowed;
        break;
    case MT_SHAPE_BTREE:
        if (!is_in_type)
            return (struct mt_claim){number, MT_EVIDENCE_DOUBTFUL};
        break;
    default:
        break;
    }
    return is_in_type ? claim_in_type(shapes, shape->type, offset - shape->start) : opaque;
}

struct mt_claim mt_claim_in_block(struct mt_shapes *shapes, uint32_t shape, uint32_t offset)
{
    const struct mt_shape *own = mt_shape_at(shapes, shape);
    if (own->element && offset >= own->elements_start)
        offset = (uint32_t)(own->elements_start + (offset - own->elements_start) % own->element->bytes);
    else if (own->kind == MT_SHAPE_TEXT || own->kind == MT_SHAPE_BUCKETS || own->kind == MT_SHAPE_DEQUE_MAP ||
             !own->type)
        offset = 0; /* all their words are alike */
    uint64_t key = mt_map_pair(shape, offset), known = mt_map_get(&shapes->claims, key);
    if (known)
        return (struct mt_claim){known >> 32, (uint32_t)known - 1};
    struct mt_claim claim = claim_in_shape(shapes, shape, offset);
    if (offset < MAX_CACHED_OFFSET)
        *mt_map_claim(&shapes->claims, key) = mt_map_pair(claim.shape, claim.evidence + 1);
    return claim;
}
