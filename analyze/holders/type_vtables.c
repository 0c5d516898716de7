/* type_vtables.c: the shapes of the blocks that start with a pointer to a vtable. */
#include "holders/type_shapes.h"

#include "stacks/stack_resolver.h"
#include "symbols/type_name.h"
#include "symbols/variables.h"

/* The classes behind std::shared_ptr and std::function. The first template
 * argument is the object, or a pointer to it. */
static const struct control_class {
    const char *name;
    enum mt_shape_kind kind;
    unsigned header_bytes;
} control_classes[] = {
    {"std::_Sp_counted_ptr_inplace", MT_SHAPE_SHARED, 16}, {"std::__shared_ptr_emplace", MT_SHAPE_SHARED, 24},
    {"std::_Sp_counted_ptr", MT_SHAPE_CONTROL, 16},        {"std::_Sp_counted_deleter", MT_SHAPE_CONTROL, 16},
    {"std::__shared_ptr_pointer", MT_SHAPE_CONTROL, 24},   {"std::__function::__func", MT_SHAPE_CLOSURE, 8},
};

struct vtable_class {
    struct mt_symbols *symbols;
    const struct mt_module *module;
    const char *name;
    uint64_t least_bytes; /* of its blocks */
};

static const struct control_class *control_class_called(const char *name)
{
    g_autofree char *short_name = mt_type_name_shorten(name);
    for (size_t i = 0; i < G_N_ELEMENTS(control_classes); i++)
        if (g_str_equal(short_name, control_classes[i].name))
            return &control_classes[i];
    return NULL;
}

/* The demangler writes qualifiers last. Returns whether the suffix was there. */
static bool drop_suffix(char *name, const char *suffix)
{
    bool has_it = g_str_has_suffix(name, suffix);
    if (has_it)
        name[strlen(name) - strlen(suffix)] = '\0';
    return has_it;
}

/* The object comes last, after any allocator that has a state. */
static struct mt_shape shape_of_shared(struct mt_shapes *shapes, const struct vtable_class *class,
                                       const struct control_class *control, const char *object)
{
    struct mt_shape shape = {.kind = MT_SHAPE_SHARED};
    const struct mt_type *type = mt_class_find(class->symbols, class->module, object);
    uint64_t object_bytes = type ? mt_round_up(type->bytes, MT_POINTER_BYTES) : 0;
    if (type && control->header_bytes + object_bytes <= class->least_bytes) {
        shape.type = type;
        shape.start = class->least_bytes - object_bytes;
    }
    shape.label =
        g_str_has_suffix(object, "*") ? mt_label_of_plumbing(shapes) : mt_label_of_class(shapes, object);
    return shape;
}

static struct mt_shape shape_of_control(struct mt_shapes *shapes, const struct vtable_class *class,
                                        const struct control_class *control)
{
    struct mt_shape shape = {.kind = control->kind, .label = mt_label_of_plumbing(shapes)};
    g_autofree char *object = control->kind == MT_SHAPE_CLOSURE ? NULL : mt_type_name_argument(class->name);
    if (!object || (control->kind == MT_SHAPE_CONTROL && !drop_suffix(object, "*")))
        return shape;
    drop_suffix(object, " const");
    if (control->kind == MT_SHAPE_SHARED)
        return shape_of_shared(shapes, class, control, object);
    /* With a deleter that has a state, it is not known which word is the object's. */
    if (class->least_bytes == control->header_bytes + MT_POINTER_BYTES) {
        shape.type = mt_class_find(class->symbols, class->module, object);
        shape.start = control->header_bytes;
    }
    return shape;
}

/* A larger block is an array of the class, or a struct that starts with it. Without debug information, the
 * smallest block with this vtable stands in for the size of the class. */
static struct mt_vtable_claim claim_of_class(struct mt_shapes *shapes, const struct vtable_class *class)
{
    const struct control_class *control = control_class_called(class->name);
    if (control)
        return (struct mt_vtable_claim){
            {mt_shapes_add(shapes, shape_of_control(shapes, class, control)), MT_EVIDENCE_VTABLE},
            class->least_bytes};
    const struct mt_type *type = mt_class_find(class->symbols, class->module, class->name);
    /* A stream is more often the first member of the user's struct than a block of its own. */
    if (!type && g_str_has_prefix(class->name, "std::") && strstr(class->name, "stream"))
        return (struct mt_vtable_claim){0};
    struct mt_shape shape = {
        .kind = MT_SHAPE_OBJECT, .type = type, .label = mt_label_of_class(shapes, class->name)};
    return (struct mt_vtable_claim){
        {mt_shapes_add(shapes, shape), type ? MT_EVIDENCE_VTABLE : MT_EVIDENCE_UNSIZED},
        type ? type->bytes : class->least_bytes};
}

struct mt_vtable_claim *mt_vtable_claims(struct mt_shapes *shapes, const struct mt_heap_graph *graph,
                                         struct mt_symbols *symbols)
{
    struct mt_vtable_claim *claims = g_new0(struct mt_vtable_claim, graph->vtables->len + 1);
    for (const struct mt_graph_block *block = graph->blocks; block < graph->blocks + graph->block_count;
         block++)
        if (block->vtable && (!claims[block->vtable].bytes || block->bytes < claims[block->vtable].bytes))
            claims[block->vtable].bytes = block->bytes;
    for (guint i = 0; i < graph->vtables->len; i++) {
        const struct mt_graph_vtable *vtable = &g_array_index(graph->vtables, struct mt_graph_vtable, i);
        struct vtable_class class = {
            .symbols = symbols,
            .module = mt_stack_resolver_module(
                symbols, &g_array_index(graph->modules, struct mt_module_definition, vtable->module)),
            .least_bytes = claims[i + 1].bytes,
        };
        class.name = mt_vtable_class(symbols, class.module, vtable->offset, vtable->rtti_name);
        if (class.name)
            claims[i + 1] = claim_of_class(shapes, &class);
    }
    return claims;
}
