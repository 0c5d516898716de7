#include "holders/type_containers.h"

enum { POINTEE = -1 };

/* A container's other pointers are borrowed. */
static const struct container_rule {
    const char *container;
    const char *member; /* the innermost, which is the pointer */
    enum mt_shape_kind kind;
    int argument;         /* the template argument that is the element, or POINTEE */
    unsigned links_bytes; /* of a node, before its element */
} rules[] = {
    /* libstdc++ */
    {"std::_Vector_base", "_M_start", MT_SHAPE_VECTOR, POINTEE, 0},
    {"std::_Bvector_base", "_M_p", MT_SHAPE_BUCKETS, 0, 0},
    {"std::_List_base", "_M_next", MT_SHAPE_NODE, 0, 16},
    {"std::_Fwd_list_base", "_M_next", MT_SHAPE_NODE, 0, 8},
    {"std::_Rb_tree", "_M_parent", MT_SHAPE_NODE, 1, 32},
    {"std::_Hashtable", "_M_nxt", MT_SHAPE_NODE, 1, 8},
    {"std::_Hashtable", "_M_buckets", MT_SHAPE_BUCKETS, 0, 0},
    {"std::_Deque_base", "_M_map", MT_SHAPE_DEQUE_MAP, 0, 0},
    {"std::_Deque_base", "_M_first", MT_SHAPE_CHUNK, POINTEE, 0},
    {"std::unique_ptr", "_M_head_impl", MT_SHAPE_ARRAY, POINTEE, 0},

    /* libc++ */
    {"std::vector", "__begin_", MT_SHAPE_VECTOR, POINTEE, 0},
    {"std::__list_imp", "__next_", MT_SHAPE_NODE, 0, 16},
    {"std::__forward_list_base", "__next_", MT_SHAPE_NODE, 0, 8},
    {"std::__tree", "__left_", MT_SHAPE_NODE, 0, 25},
    {"std::__hash_table", "__next_", MT_SHAPE_NODE, 0, 16},
    {"std::__hash_table", "__value_", MT_SHAPE_BUCKETS, 0, 0},
    {"std::__hash_table", "__ptr_", MT_SHAPE_BUCKETS, 0, 0},
    {"std::__deque_base", "__first_", MT_SHAPE_DEQUE_MAP, 0, 0},
    {"std::deque", "__first_", MT_SHAPE_DEQUE_MAP, 0, 0},
    {"std::unique_ptr", "__value_", MT_SHAPE_ARRAY, POINTEE, 0},
    {"std::unique_ptr", "__ptr_", MT_SHAPE_ARRAY, POINTEE, 0},

    /* Rust */
    {"alloc::string::String", "pointer", MT_SHAPE_TEXT, 0, 0},
    {"alloc::vec::Vec", "pointer", MT_SHAPE_ARRAY, 0, 0},
    {"alloc::collections::vec_deque::VecDeque", "pointer", MT_SHAPE_ARRAY, 0, 0},
    {"alloc::boxed::Box", "data_ptr", MT_SHAPE_ARRAY, POINTEE, 0},
    {"hashbrown::raw::RawTable", "pointer", MT_SHAPE_TABLE, 0, 0},
    {"alloc::collections::btree::node::NodeRef", "pointer", MT_SHAPE_BTREE, POINTEE, 0},
};

/* Only the form for arrays needs a rule.  */
static bool is_array_owner(const struct mt_type *type)
{
    return mt_type_argument(type, 0)->kind == MT_TYPE_ARRAY;
}

bool mt_container_is_known(const struct mt_type *type)
{
    if (!type->is_library || (g_str_equal(type->short_name, "std::unique_ptr") && !is_array_owner(type)))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (g_str_equal(type->short_name, rules[i].container))
            return true;
    return false;
}

bool mt_container_is_internal(const struct mt_type *type)
{
    return type->is_library && strstr(type->short_name, type->is_rust ? "::btree::node::" : "::_");
}

static const struct mt_type *member_called(const struct mt_type *type, const char *name)
{
    const GArray *members = mt_type_members(type);
    for (guint i = 0; i < members->len; i++)
        if (g_strcmp0(g_array_index(members, struct mt_type_member, i).name, name) == 0)
            return g_array_index(members, struct mt_type_member, i).type;
    return NULL;
}

/* The key and value of a map's entry. False if the container is no map. */
static bool split_entry(const struct container_rule *rule, const struct mt_type *container,
                        const struct mt_type *element, const struct mt_type **key,
                        const struct mt_type **value)
{
    if (rule->kind == MT_SHAPE_TABLE) {
        *key = member_called(element, "__0");
        *value = member_called(element, "__1");
    } else if (rule->argument == 1 && mt_type_argument(container, 0)->name != element->name) {
        *key = member_called(element, "first");
        *value = member_called(element, "second");
    } else if (rule->kind == MT_SHAPE_BTREE ||
               (mt_container_is_internal(element) && g_str_has_suffix(element->short_name, "_value_type"))) {
        *key = mt_type_argument(element, 0);
        *value = mt_type_argument(element, 1);
    }
    return *key && *value;
}

/* A map goes by its values. Rust's sets are maps whose values are empty. */
static uint32_t label_of(struct mt_shapes *shapes, const struct container_rule *rule,
                         const struct mt_type *container, const struct mt_type *element)
{
    const struct mt_type *key = NULL, *value = NULL;
    if (rule->kind == MT_SHAPE_BUCKETS || rule->kind == MT_SHAPE_DEQUE_MAP)
        return mt_label_of_plumbing(shapes);
    if (split_entry(rule, container, element, &key, &value))
        element = value->is_rust && value->bytes == 0 ? key : value;
    return mt_label_of_type(shapes, element);
}

static struct mt_claim claim_by_rule(struct mt_shapes *shapes, const struct container_rule *rule,
                                     const struct mt_type *container, const struct mt_type_member *member)
{
    const struct mt_type *type = container;
    if (rule->kind != MT_SHAPE_TEXT && rule->kind != MT_SHAPE_BUCKETS)
        type = rule->argument == POINTEE ? mt_type_target(member->type)
                                         : mt_type_argument(container, (unsigned)rule->argument);
    if (type->bytes == 0)
        return (struct mt_claim){MT_SHAPE_OPAQUE, MT_EVIDENCE_NONE};
    struct mt_shape shape = {
        .kind = rule->kind, .type = type, .label = label_of(shapes, rule, container, type)};
    if (rule->kind == MT_SHAPE_NODE)
        shape.start = mt_round_up(rule->links_bytes, mt_type_alignment(type));
    return (struct mt_claim){mt_shapes_add(shapes, shape), MT_EVIDENCE_CONTAINER};
}

struct mt_claim mt_container_claim(struct mt_shapes *shapes, const struct mt_type *container,
                                   const struct mt_type_member *member)
{
    for (const struct container_rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++)
        if (g_str_equal(member->name, rule->member) && g_str_equal(container->short_name, rule->container))
            return claim_by_rule(shapes, rule, container, member);
    static const char *const with_ends[] = {"std::_Vector_base", "std::_Bvector_base", "std::_Deque_base",
                                            "std::vector", NULL};
    return (struct mt_claim){g_strv_contains(with_ends, container->short_name) ? MT_SHAPE_WEAK
                                                                               : MT_SHAPE_BORROWED,
                             MT_EVIDENCE_NONE};
}

/* Clang may not describe a string's members. A short string lies in the string itself, among whatever was
 * there before: in libstdc++ after the pointer, and in libc++ in its place. */
static struct mt_claim claim_in_string(struct mt_shapes *shapes, const struct mt_type *string,
                                       uint64_t offset)
{
    bool is_llvm = string->bytes == 3 * (uint64_t)MT_POINTER_BYTES;
    if (!strstr(string->name, "::allocator<"))
        return (struct mt_claim){MT_SHAPE_OPAQUE, MT_EVIDENCE_NONE}; /* it could pass for its whole arena */
    if (offset != (is_llvm ? 2 * MT_POINTER_BYTES : 0))
        return (struct mt_claim){MT_SHAPE_WEAK, MT_EVIDENCE_NONE};
    struct mt_shape shape = {
        .kind = MT_SHAPE_TEXT, .type = string, .label = mt_label_of_type(shapes, string)};
    return (struct mt_claim){mt_shapes_add(shapes, shape),
                             is_llvm ? MT_EVIDENCE_DOUBTFUL : MT_EVIDENCE_CONTAINER};
}

static struct mt_claim claim_in_function(struct mt_shapes *shapes, uint64_t offset)
{
    if (offset != 0)
        return (struct mt_claim){MT_SHAPE_OPAQUE, MT_EVIDENCE_NONE};
    struct mt_shape shape = {.kind = MT_SHAPE_CLOSURE, .label = mt_label_of_plumbing(shapes)};
    return (struct mt_claim){mt_shapes_add(shapes, shape), MT_EVIDENCE_CLOSURE};
}

bool mt_container_claim_word(struct mt_shapes *shapes, const struct mt_type *type, uint64_t offset,
                             struct mt_claim *claim)
{
    static const char *const weak[] = {"std::weak_ptr", "alloc::rc::Weak", "alloc::sync::Weak", NULL};
    if (g_strv_contains(weak, type->short_name))
        *claim = (struct mt_claim){MT_SHAPE_WEAK, MT_EVIDENCE_NONE};
    else if (g_str_equal(type->short_name, "std::basic_string"))
        *claim = claim_in_string(shapes, type, offset);
    else if (g_str_equal(type->short_name, "std::_Function_base"))
        *claim = claim_in_function(shapes, offset);
    else
        return false;
    return true;
}
