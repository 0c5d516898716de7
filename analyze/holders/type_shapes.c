/* type_shapes.c: keeps each shape once, and chooses what to call it. */
#include "holders/type_shapes.h"

#include "symbols/type_name.h"

/* What a user thinks of as the thing inside it. */
static const char *const wrappers[] = {
    "std::optional",
    "std::atomic",
    "core::option::Option",
    "core::cell::Cell",
    "core::cell::RefCell",
    "alloc::rc::RcBox",
    "alloc::rc::RcInner",
    "alloc::sync::ArcInner",
    "std::sync::mutex::Mutex",
    "std::sync::rwlock::RwLock",
    "std::sync::poison::mutex::Mutex",
    "std::sync::poison::rwlock::RwLock",
    "alloc::collections::linked_list::Node",
    NULL,
};

/* What only leads to the thing, which is a block with a name of its own. */
static const char *const smart_pointers[] = {
    "std::unique_ptr",
    "std::shared_ptr",
    "std::weak_ptr",
    "alloc::boxed::Box",
    "alloc::rc::Rc",
    "alloc::sync::Arc",
    NULL,
};

/* GCC's spellings, and everyone else's. */
static const char *const spellings[][2] = {
    {"short int", "short"},         {"short unsigned int", "unsigned short"},
    {"long int", "long"},           {"long unsigned int", "unsigned long"},
    {"long long int", "long long"}, {"long long unsigned int", "unsigned long long"},
};

static guint hash_shape(const void *key)
{
    const struct mt_shape *shape = key;
    return ((g_direct_hash(shape->type) * 31 + shape->kind) * 31 + (guint)shape->start) * 31 + shape->label;
}

static gboolean is_same_shape(const void *left, const void *right)
{
    const struct mt_shape *a = left, *b = right;
    return a->kind == b->kind && a->type == b->type && a->start == b->start && a->label == b->label;
}

void mt_shapes_init(struct mt_shapes *shapes, struct mt_graph_names *names)
{
    *shapes = (struct mt_shapes){.all = g_ptr_array_new_with_free_func(g_free),
                                 .numbers = g_hash_table_new(hash_shape, is_same_shape),
                                 .claims.low_load = true,
                                 .names = names};
    for (enum mt_shape_kind kind = MT_SHAPE_NONE; kind <= MT_SHAPE_WEAK; kind++)
        mt_shapes_add(shapes, (struct mt_shape){.kind = kind});
}

void mt_shapes_clear(struct mt_shapes *shapes)
{
    g_hash_table_unref(shapes->numbers);
    g_ptr_array_unref(shapes->all);
    mt_map_clear(&shapes->labels);
    mt_map_clear(&shapes->claims);
}

/* Older code gives such a member one element. */
static void find_flexible_array(struct mt_shape *shape)
{
    const GArray *members = mt_type_members(shape->type);
    if (shape->type->kind != MT_TYPE_STRUCT || shape->type->is_library || shape->type->is_rust ||
        members->len == 0)
        return;
    const struct mt_type_member *last = &g_array_index(members, struct mt_type_member, members->len - 1);
    const struct mt_type *element = last->type->kind == MT_TYPE_ARRAY ? mt_type_target(last->type) : NULL;
    if (element && element->bytes > 0 && last->type->bytes <= element->bytes) {
        shape->element = element;
        shape->elements_start = last->offset;
    }
}

uint32_t mt_shapes_add(struct mt_shapes *shapes, struct mt_shape shape)
{
    void *number;
    if (g_hash_table_lookup_extended(shapes->numbers, &shape, NULL, &number))
        return GPOINTER_TO_UINT(number);
    if (shape.kind >= MT_SHAPE_VECTOR && shape.type->bytes > 0) {
        shape.element = shape.type;
        shape.elements_start = shape.start;
    } else if (shape.kind == MT_SHAPE_OBJECT && shape.type) {
        find_flexible_array(&shape);
    }
    struct mt_shape *kept = g_memdup2(&shape, sizeof shape);
    g_hash_table_insert(shapes->numbers, kept, GUINT_TO_POINTER(shapes->all->len));
    g_ptr_array_add(shapes->all, kept);
    return shapes->all->len - 1;
}

bool mt_shapes_agree(const struct mt_shapes *shapes, uint32_t left, uint32_t right)
{
    if (left == right)
        return true;
    const struct mt_shape *a = mt_shape_at(shapes, left), *b = mt_shape_at(shapes, right);
    return a->kind == b->kind && a->label == b->label && a->start == b->start && a->type && b->type &&
           a->type->name == b->type->name && a->type->bytes == b->type->bytes;
}

/* NULL stands for plumbing. */
static uint32_t label_called(struct mt_shapes *shapes, const char *name)
{
    struct mt_block_type type = {.name =
                                     name ? g_string_chunk_insert_const(shapes->names->strings, name) : NULL,
                                 .is_plumbing = !name};
    uint64_t *label = mt_map_claim(&shapes->labels, (uintptr_t)type.name);
    if (!*label)
        *label = g_array_append_val(shapes->names->types, type)->len - 1;
    return (uint32_t)*label;
}

uint32_t mt_label_of_plumbing(struct mt_shapes *shapes)
{
    return label_called(shapes, NULL);
}

uint32_t mt_label_of_class(struct mt_shapes *shapes, const char *name)
{
    g_autofree char *short_name = mt_type_name_shorten(name);
    if (g_strv_contains(smart_pointers, short_name))
        return mt_label_of_plumbing(shapes);
    if (g_str_equal(short_name, "std::basic_string") && strstr(name, "basic_string<char,"))
        return label_called(shapes, "std::string");
    return *short_name ? label_called(shapes, short_name) : 0;
}

static const struct mt_type *unwrapped(const struct mt_type *type)
{
    for (int depth = 0; depth < MT_MAX_TYPE_DEPTH; depth++) {
        bool is_wrapper = type->is_library && g_strv_contains(wrappers, type->short_name);
        const struct mt_type *inside = type->kind == MT_TYPE_ARRAY ? mt_type_target(type)
                                       : is_wrapper                ? mt_type_argument(type, 0)
                                                                   : NULL;
        if (!inside || inside->kind == MT_TYPE_UNKNOWN)
            break;
        type = inside;
    }
    return type;
}

uint32_t mt_label_of_type(struct mt_shapes *shapes, const struct mt_type *type)
{
    type = unwrapped(type);
    if (type->kind == MT_TYPE_POINTER ||
        (type->is_library && g_strv_contains(smart_pointers, type->short_name)))
        return mt_label_of_plumbing(shapes);
    if (!type->name)
        return 0;
    for (size_t i = 0; type->kind == MT_TYPE_SCALAR && i < G_N_ELEMENTS(spellings); i++)
        if (g_str_equal(type->name, spellings[i][0]))
            return label_called(shapes, spellings[i][1]);
    if (!type->is_rust)
        return mt_label_of_class(shapes, type->name);
    /* Nobody writes alloc::string::String. A tuple or a reference has no path of its own to cut. */
    if (!g_ascii_isalpha(*type->name) && *type->name != '_')
        return label_called(shapes, type->name);
    const char *last_colon = type->is_library ? strrchr(type->short_name, ':') : NULL;
    return label_called(shapes, last_colon ? last_colon + 1 : type->short_name);
}
