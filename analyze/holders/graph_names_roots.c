#include "holders/graph_names_roots.h"

#include "base/huge_pages.h"
#include "base/map.h"
#include "stacks/stack_resolver.h"
#include "symbols/variables.h"

enum { MAX_LISTED_FIELDS = 3, WALKS_PER_POINTER = 3 };

/* A field of a variable, or a whole variable, in which there is a root. */
struct root_field {
    const char *name;           /* NULL for a whole variable */
    const struct mt_type *type; /* likewise */
    uint32_t variable, leader;  /* fields that lead to the same leader are one root */

    /* Of a leader */
    uint32_t number; /* among the names */
    unsigned count;  /* of the fields in its group */
    const char *listed[MAX_LISTED_FIELDS];
};

struct root_variable {
    const char *name;
    unsigned fields, pointers; /* how many fields have roots, and how many of those are plain pointers */
};

struct found_variable {
    const struct mt_graph_root *root; /* that was asked about */
    struct mt_variable variable;
    uint32_t index;
};

struct root_naming {
    const struct mt_heap_graph *graph;
    struct mt_graph_names *names;
    GArray *variables, *fields;     /* the first of each is unused */
    struct mt_map *variables_by_id; /* one for each module's data, and one for its thread-local data */
    struct mt_map fields_by_offset;
    struct found_variable last;

    /* For the walks that compare fields */
    uint32_t *walked_by; /* by block: the last field that reached it */
    GArray *pending;
    uint64_t steps_left;
};

static struct root_field *field_at(const struct root_naming *naming, uint32_t index)
{
    return &g_array_index(naming->fields, struct root_field, index);
}

static struct root_variable *variable_at(const struct root_naming *naming, uint32_t index)
{
    return &g_array_index(naming->variables, struct root_variable, index);
}

/* The field of the user's own struct that covers `offset`, through its bases and anonymous structs; or NULL.
 * Adds the field's offset to `start`. */
static const struct mt_type_member *find_field(const struct mt_type *type, uint64_t offset, uint64_t *start)
{
    for (int depth = 0; depth < MT_MAX_TYPE_DEPTH && type->kind == MT_TYPE_STRUCT && !type->is_library;
         depth++) {
        const struct mt_type_member *found = mt_type_member_at(type, offset - *start);
        if (!found)
            break;
        *start += found->offset;
        if (found->name)
            return found;
        type = found->type;
    }
    return NULL;
}

static bool is_plain_pointer(const struct mt_type *type)
{
    return type && (type->kind == MT_TYPE_POINTER ||
                    (type->kind == MT_TYPE_ARRAY && mt_type_target(type)->kind == MT_TYPE_POINTER));
}

static uint32_t add_field(struct root_naming *naming, uint32_t owner, const struct mt_root_place *place)
{
    uint64_t start = 0;
    const struct mt_type_member *member = place->type ? find_field(place->type, place->offset, &start) : NULL;
    uint64_t *index =
        mt_map_claim(&naming->fields_by_offset,
                     mt_map_pair(owner, member ? (uint32_t)(start / MT_POINTER_BYTES) : UINT32_MAX));
    if (!*index) {
        struct root_field field = {.name = member ? member->name : NULL,
                                   .type = member ? member->type : NULL,
                                   .variable = owner,
                                   .leader = naming->fields->len};
        *index = field.leader;
        g_array_append_val(naming->fields, field);
        variable_at(naming, owner)->fields++;
        variable_at(naming, owner)->pointers += is_plain_pointer(field.type);
    }
    return (uint32_t)*index;
}

/* All of a module that has no symbol is one variable. */
static void find_variable(struct root_naming *naming, struct mt_symbols *symbols,
                          const struct mt_graph_root *root)
{
    const struct mt_module *module = mt_stack_resolver_module(
        symbols, &g_array_index(naming->graph->modules, struct mt_module_definition, root->module - 1));
    bool is_thread_local = root->kind == MT_ROOT_THREAD_LOCAL;
    struct mt_variable variable = {.id = UINT64_MAX};
    mt_variable_find(symbols, module, root->offset, is_thread_local, &variable);
    uint64_t *index =
        mt_map_claim(&naming->variables_by_id[2 * (root->module - 1) + is_thread_local], variable.id);
    if (!*index) {
        g_autofree char *unnamed =
            g_strdup_printf("%s's %sdata", module->name, is_thread_local ? "thread-local " : "");
        struct root_variable added = {.name = g_string_chunk_insert_const(
                                          naming->names->strings, variable.name ? variable.name : unnamed)};
        *index = g_array_append_val(naming->variables, added)->len - 1;
    }
    naming->last = (struct found_variable){root, variable, (uint32_t)*index};
}

/* Returns the root's field. An array may have millions of roots, which come in order. */
static uint32_t add_root(struct root_naming *naming, struct mt_symbols *symbols,
                         const struct mt_graph_root *root, struct mt_root_place *place)
{
    const struct found_variable *last = &naming->last;
    if (!last->root || last->root->module != root->module || last->root->kind != root->kind ||
        root->offset < last->root->offset || root->offset >= last->variable.end)
        find_variable(naming, symbols, root);
    *place = (struct mt_root_place){last->variable.type,
                                    last->variable.offset + root->offset - last->root->offset};
    return add_field(naming, last->index, place);
}

static uint32_t leader_of(const struct root_naming *naming, uint32_t field)
{
    while (field_at(naming, field)->leader != field)
        field = field_at(naming, field)->leader = field_at(naming, field_at(naming, field)->leader)->leader;
    return field;
}

/* Joins the field to another of its variable that has been here. Returns whether to walk on. */
static bool arrive(struct root_naming *naming, uint32_t field, uint32_t block)
{
    uint32_t other = naming->walked_by[block];
    if (field_at(naming, other)->variable != field_at(naming, field)->variable) {
        naming->walked_by[block] = field;
        return true;
    }
    uint32_t own_leader = leader_of(naming, field), other_leader = leader_of(naming, other);
    field_at(naming, MAX(own_leader, other_leader))->leader = MIN(own_leader, other_leader);
    return false;
}

/* The head and the tail of a hand-written list are one holder. They are told from fields that merely share
 * some objects by a walk that keeps to one structure: from a table of pointers to its entries, and from a
 * node to nodes like it. */
static void walk_structure(struct root_naming *naming, uint32_t field, uint32_t first)
{
    const struct mt_heap_graph *graph = naming->graph;
    const struct mt_type *type = field_at(naming, field)->type;
    bool is_table = type->kind == MT_TYPE_POINTER && mt_type_target(type)->kind == MT_TYPE_POINTER;
    if (arrive(naming, field, first))
        g_array_append_val(naming->pending, first);
    while (naming->pending->len > 0) {
        uint32_t block = g_array_index(naming->pending, uint32_t, naming->pending->len - 1);
        g_array_set_size(naming->pending, naming->pending->len - 1);
        for (uint32_t pointer = graph->first_pointer[block];
             pointer < graph->first_pointer[block + 1] && naming->steps_left > 0;
             pointer++, naming->steps_left--) {
            uint32_t target = graph->targets[pointer];
            bool is_alike = graph->blocks[target].bytes == graph->blocks[block].bytes ||
                            graph->blocks[target].origin == graph->blocks[block].origin;
            if ((is_alike || (is_table && block == first)) && arrive(naming, field, target))
                g_array_append_val(naming->pending, target);
        }
    }
}

static void join_fields(struct root_naming *naming)
{
    const struct mt_heap_graph *graph = naming->graph;
    for (guint i = 0; i < graph->roots->len; i++) {
        uint32_t field = naming->names->root_variables[i];
        if (!is_plain_pointer(field_at(naming, field)->type) ||
            variable_at(naming, field_at(naming, field)->variable)->pointers < 2)
            continue;
        if (!naming->walked_by)
            naming->walked_by = mt_huge_pages_for(g_new0(uint32_t, graph->block_count));
        walk_structure(naming, field, g_array_index(graph->roots, struct mt_graph_root, i).target);
    }
}

/* Rust's debug information calls a tuple's fields __0 and so on. */
static const char *as_written(const struct root_field *field)
{
    return field->type->is_rust && g_str_has_prefix(field->name, "__") && g_ascii_isdigit(field->name[2])
               ? field->name + 2
               : field->name;
}

/* "queue", "bus.listeners" or "server.{head,tail}". */
static char *name_of_group(const struct root_variable *variable, const struct root_field *leader)
{
    if (!leader->name || (leader->count > 1 && leader->count == variable->fields))
        return g_strdup(variable->name);
    if (leader->count == 1)
        return g_strconcat(variable->name, ".", leader->listed[0], NULL);
    GString *name = g_string_new(variable->name);
    for (unsigned i = 0; i < MIN(leader->count, MAX_LISTED_FIELDS); i++)
        g_string_append_printf(name, "%s%s", i == 0 ? ".{" : ",", leader->listed[i]);
    return g_string_free(g_string_append(name, leader->count > MAX_LISTED_FIELDS ? ",...}" : "}"), FALSE);
}

static void name_groups(struct root_naming *naming)
{
    struct mt_graph_names *names = naming->names;
    for (uint32_t field = 1; field < naming->fields->len; field++) {
        struct root_field *leader = field_at(naming, leader_of(naming, field));
        if (leader->name && leader->count++ < MAX_LISTED_FIELDS)
            leader->listed[leader->count - 1] = as_written(field_at(naming, field));
    }
    for (uint32_t field = 1; field < naming->fields->len; field++) {
        struct root_field *leader = field_at(naming, field);
        if (leader->leader != field)
            continue;
        g_autofree char *name = name_of_group(variable_at(naming, leader->variable), leader);
        leader->number = names->variables->len;
        g_ptr_array_add(names->variables, g_string_chunk_insert_const(names->strings, name));
    }
    for (guint i = 0; i < naming->graph->roots->len; i++)
        names->root_variables[i] = field_at(naming, leader_of(naming, names->root_variables[i]))->number;
}

static void clear_naming(struct root_naming *naming)
{
    for (guint i = 0; i < 2 * naming->graph->modules->len; i++)
        mt_map_clear(&naming->variables_by_id[i]);
    mt_map_clear(&naming->fields_by_offset);
    g_array_unref(naming->variables);
    g_array_unref(naming->fields);
    g_array_unref(naming->pending);
    g_free(naming->variables_by_id);
    g_free(naming->walked_by);
}

struct mt_root_place *mt_graph_names_find_roots(struct mt_graph_names *names,
                                                const struct mt_heap_graph *graph, struct mt_symbols *symbols)
{
    struct root_naming naming = {
        .graph = graph,
        .names = names,
        .variables = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct root_variable)), 1),
        .fields = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct root_field)), 1),
        .variables_by_id = g_new0(struct mt_map, 2 * (size_t)graph->modules->len),
        .pending = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .steps_left = (uint64_t)WALKS_PER_POINTER * graph->pointer_count,
    };
    struct mt_root_place *places = g_new0(struct mt_root_place, graph->roots->len);
    for (guint i = 0; i < graph->roots->len; i++) {
        const struct mt_graph_root *root = &g_array_index(graph->roots, struct mt_graph_root, i);
        if ((root->kind == MT_ROOT_DATA || root->kind == MT_ROOT_THREAD_LOCAL) && root->module)
            names->root_variables[i] = add_root(&naming, symbols, root, &places[i]);
    }
    join_fields(&naming);
    name_groups(&naming);
    clear_naming(&naming);
    return places;
}
