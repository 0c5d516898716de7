#include "holders/paths.h"

enum {
    MOST_DEPTH = 24,
    MANY_STEPS = 1 << 17, /* beyond this, a block needs its share of the tree's bytes to get a new step */
    MOST_STEPS = 1 << 19,
};

#define SEVERAL_VARIABLES UINT64_MAX

/* A type and the frame that allocated it. */
struct label {
    uint32_t frame, kind;
    bool is_plumbing;
};

/* Step 0 is above the roots. */
struct step {
    uint32_t parent, node;
    uint32_t kind; /* 0 for a root */
    uint16_t depth;
    bool is_last; /* what its blocks hold goes under its parent */
};

void mt_paths_init(struct mt_paths *paths, const struct mt_paths_input *input)
{
    *paths = (struct mt_paths){
        .input = *input,
        .labels = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct label)), 1),
        .steps = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct step)), 1),
        .label_indexes.low_load = true,
        .moves.low_load = true,
    };
    mt_structures_init(&paths->structures);
}

void mt_paths_clear(struct mt_paths *paths)
{
    mt_structures_clear(&paths->structures);
    g_array_unref(paths->labels);
    g_array_unref(paths->steps);
    mt_map_clear(&paths->label_indexes);
    mt_map_clear(&paths->kinds);
    mt_map_clear(&paths->moves);
    mt_map_clear(&paths->step_indexes);
}

static struct label label_at(const struct mt_paths *paths, uint32_t index)
{
    return g_array_index(paths->labels, struct label, index);
}

static struct step step_at(const struct mt_paths *paths, uint32_t index)
{
    return g_array_index(paths->steps, struct step, index);
}

static uint32_t marker(const struct mt_paths *paths, const char *text)
{
    return mt_frame_table_number(paths->input.frames, mt_symbols_marker(paths->input.frames->symbols, text));
}

/* `type` and `variable` may be NULL. */
static uint32_t label_frame(const struct mt_paths *paths, const char *type, const char *variable,
                            uint32_t function)
{
    struct mt_frame_table *frames = paths->input.frames;
    const struct mt_frame *site = function ? mt_frame_table_facts(frames, function)->frame : NULL;
    g_autoptr(GString) text = g_string_new(type ? type : site ? site->label : MT_HOLDER_UNRECORDED);
    if (variable)
        g_string_append_printf(text, " at %s", variable);
    if (!site)
        return marker(paths, text->str);
    if (type)
        g_string_append_printf(text, MT_HOLDER_JOINT "%s", site->label);
    return mt_frame_table_number(
        frames, mt_symbols_named(frames->symbols, MT_LANGUAGE_NATIVE, text->str, site->file, site->line));
}

static struct label new_label(struct mt_paths *paths, uint32_t type_index, uint32_t function)
{
    struct mt_block_type type = g_array_index(paths->input.names->types, struct mt_block_type, type_index);
    uint64_t *kind =
        mt_map_claim(&paths->kinds, type.name ? mt_map_pair(type_index, 0)
                                              : mt_frame_table_function(paths->input.frames, function));
    if (!*kind)
        *kind = mt_structures_add_kind(&paths->structures);
    return (struct label){label_frame(paths, type.name, NULL, function), (uint32_t)*kind, type.is_plumbing};
}

static uint32_t label_of(struct mt_paths *paths, uint32_t block)
{
    const struct mt_paths_input *input = &paths->input;
    uint32_t type = input->names->block_types[block];
    uint32_t function = input->functions[input->graph->blocks[block].origin];
    uint64_t *index = mt_map_claim(&paths->label_indexes, mt_map_pair(type, function));
    if (!*index) {
        struct label fresh = new_label(paths, type, function);
        *index = g_array_append_val(paths->labels, fresh)->len - 1;
    }
    return (uint32_t)*index;
}

static uint32_t find_step(struct mt_paths *paths, uint32_t parent, struct label label, bool is_last)
{
    uint64_t *index = mt_map_claim(&paths->step_indexes, mt_map_pair(2 * parent + is_last, label.frame));
    if (!*index) {
        struct step above = step_at(paths, parent);
        struct step fresh = {parent, mt_prefix_tree_child(paths->input.stacks, above.node, label.frame),
                             label.kind, above.depth + 1, is_last};
        *index = g_array_append_val(paths->steps, fresh)->len - 1;
    }
    return (uint32_t)*index;
}

static uint32_t step_below(struct mt_paths *paths, uint32_t holder, struct label label)
{
    uint32_t structure = mt_structures_of(&paths->structures, label.kind);
    for (uint32_t at = holder; at; at = step_at(paths, at).parent)
        if (mt_structures_of(&paths->structures, step_at(paths, at).kind) == structure)
            return at == holder ? find_step(paths, step_at(paths, at).parent, label, false)
                                : find_step(paths, holder, label, true);
    return find_step(paths, holder, label, step_at(paths, holder).depth + 1 >= MOST_DEPTH);
}

static uint32_t move(struct mt_paths *paths, uint32_t from, uint32_t label, bool is_small)
{
    uint32_t holder = step_at(paths, from).is_last ? step_at(paths, from).parent : from;
    uint64_t key = mt_map_pair(holder, label), step = mt_map_get(&paths->moves, key);
    if (step)
        return (uint32_t)step;
    if (paths->steps->len >= (is_small ? MANY_STEPS : MOST_STEPS))
        return find_step(paths, holder, (struct label){.frame = marker(paths, "[other blocks]")}, true);
    step = step_below(paths, holder, label_at(paths, label));
    *mt_map_claim(&paths->moves, key) = step;
    return (uint32_t)step;
}

/* Plumbing has a step of its own only where no one holder can be charged. */
static bool is_charged_to_holder(const struct mt_paths *paths, const struct mt_holder_tree *tree,
                                 uint32_t vertex, uint32_t label)
{
    uint32_t holder = tree->items[tree->parents[vertex]];
    return label_at(paths, label).is_plumbing && tree->parents[vertex] &&
           (holder < MT_VERTEX_ROOT ||
            mt_ranked_roots_at(paths->input.roots, holder - MT_VERTEX_ROOT)->tier < MT_TIER_UNREACHED);
}

/* From the only block that a variable points to, to 1 + that root, or to SEVERAL_VARIABLES. */
static void find_pointing_variables(const struct mt_ranked_roots *roots, struct mt_map *variables)
{
    for (uint32_t index = 0; index < roots->list->len; index++) {
        const struct mt_ranked_root *root = mt_ranked_roots_at(roots, index);
        if (root->tier != MT_TIER_VARIABLES || root->target_count != 1)
            continue;
        uint64_t *known =
            mt_map_claim(variables, g_array_index(roots->targets, uint32_t, root->first_target));
        *known = *known ? SEVERAL_VARIABLES : index + 1;
    }
}

/* Others reach a shared block too, but its users know it by the one variable that points to it. */
static uint32_t label_with_variable(struct mt_paths *paths, uint32_t block, uint32_t plain, uint64_t variable)
{
    const struct mt_paths_input *input = &paths->input;
    if (!variable || variable == SEVERAL_VARIABLES)
        return plain;
    const char *type =
        g_array_index(input->names->types, struct mt_block_type, input->names->block_types[block]).name;
    const struct mt_frame *root = mt_ranked_roots_at(input->roots, (uint32_t)variable - 1)->frame;
    struct label label = label_at(paths, plain);
    label.frame = label_frame(paths, type, root->label, input->functions[input->graph->blocks[block].origin]);
    return g_array_append_val(paths->labels, label)->len - 1;
}

/* Returns the labels by vertex: 0 for a root, and for a block that is charged to its holder. */
static uint32_t *label_vertices(struct mt_paths *paths, const struct mt_holder_tree *tree)
{
    uint32_t *labels = mt_graph_walk_column(tree->count);
    g_autofree uint32_t *kinds = mt_graph_walk_column(tree->count);
    struct mt_map variables = {0};
    find_pointing_variables(paths->input.roots, &variables);
    for (uint32_t vertex = 1; vertex < tree->count; vertex++) {
        uint32_t ahead = mt_holder_tree_block_ahead(tree, vertex);
        __builtin_prefetch(&paths->input.graph->blocks[ahead]);
        __builtin_prefetch(&paths->input.names->block_types[ahead]);
        if (tree->items[vertex] >= MT_VERTEX_ROOT)
            continue;
        uint32_t block = tree->items[vertex], label = label_of(paths, block);
        if (!tree->parents[vertex])
            label = label_with_variable(paths, block, label, mt_map_get(&variables, block));
        labels[vertex] = is_charged_to_holder(paths, tree, vertex, label) ? 0 : label;
        kinds[vertex] = labels[vertex] ? label_at(paths, label).kind : kinds[tree->parents[vertex]];
    }
    mt_map_clear(&variables);
    if (mt_structures_learn(&paths->structures, tree, kinds))
        mt_map_clear(&paths->moves);
    return labels;
}

/* By vertex, its bytes and those of all below it. */
static double *weigh_vertices(const struct mt_paths *paths, const struct mt_holder_tree *tree)
{
    double *bytes = g_new0(double, tree->count);
    for (uint32_t vertex = 1; vertex < tree->count; vertex++)
        if (tree->items[vertex] < MT_VERTEX_ROOT)
            bytes[vertex] = (double)paths->input.graph->blocks[tree->items[vertex]].bytes;
    for (uint32_t vertex = tree->count - 1; vertex > 0; vertex--)
        bytes[tree->parents[vertex]] += bytes[vertex];
    return bytes;
}

static uint32_t root_step(struct mt_paths *paths, uint32_t frame)
{
    return find_step(paths, 0, (struct label){.frame = frame}, false);
}

uint32_t *mt_paths_follow(struct mt_paths *paths, const struct mt_holder_tree *tree)
{
    /* Each vertex's label gives way to its step, and that to its node. */
    uint32_t *column = label_vertices(paths, tree);
    g_autofree double *bytes = NULL;
    column[0] = root_step(paths, marker(paths, MT_HOLDER_SHARED));
    for (uint32_t vertex = 1; vertex < tree->count; vertex++) {
        uint32_t item = tree->items[vertex], from = column[tree->parents[vertex]], label = column[vertex];
        if (!bytes && paths->steps->len >= MANY_STEPS)
            bytes = weigh_vertices(paths, tree);
        if (item >= MT_VERTEX_ROOT) {
            const struct mt_ranked_root *root = mt_ranked_roots_at(paths->input.roots, item - MT_VERTEX_ROOT);
            column[vertex] = root_step(paths, mt_frame_table_number(paths->input.frames, root->frame));
        } else {
            column[vertex] =
                label ? move(paths, from, label, bytes && bytes[vertex] <= bytes[0] / MANY_STEPS) : from;
        }
    }
    for (uint32_t vertex = 0; vertex < tree->count; vertex++)
        column[vertex] = step_at(paths, column[vertex]).node;
    return column;
}
