#include "stacks/simplify.h"

#include "base/huge_pages.h"
#include "symbols/interpreted.h"
#include "symbols/roles.h"

static uint32_t push(struct mt_frame_table *frames, struct mt_prefix_tree *tree, uint32_t node,
                     uint32_t raw_frame)
{
    uint32_t frame = mt_frame_table_simplified(frames, raw_frame);
    /* In a recursion only the innermost frame stays, since its line leads on to the allocation. */
    if (mt_frame_table_function(frames, frame) == mt_frame_table_function(frames, tree->nodes[node].frame))
        node = tree->nodes[node].parent;
    return mt_prefix_tree_child(tree, node, frame);
}

/* Drops the frames by which node or the JVM came to run a script. */
static struct mt_simplified_stack enter_script(const struct mt_frame_table *frames,
                                               const struct mt_prefix_tree *tree,
                                               struct mt_simplified_stack stack)
{
    while (stack.node && mt_frame_table_facts(frames, tree->nodes[stack.node].frame)->is_in_engine)
        stack.node = tree->nodes[stack.node].parent;
    stack.in_script = true;
    return stack;
}

struct mt_simplified_stack mt_simplify_step(struct mt_frame_table *frames, struct mt_prefix_tree *tree,
                                            struct mt_simplified_stack stack, uint32_t raw_frame)
{
    const struct mt_frame_facts *facts = mt_frame_table_facts(frames, raw_frame);
    /* This also cuts a stripped program's unnamed _start, and the C main above Rust's. */
    if (facts->role == MT_ROLE_STARTUP)
        return (struct mt_simplified_stack){0};
    if (facts->is_in_engine && stack.in_script)
        return stack;
    if (facts->is_script && !stack.in_script)
        stack = enter_script(frames, tree, stack);
    if (facts->role == MT_ROLE_MACHINERY && !stack.in_interpreter &&
        mt_frame_is_launcher(mt_frame_table_facts(frames, tree->nodes[stack.node].frame)->frame))
        stack = (struct mt_simplified_stack){0};
    stack.in_interpreter |= facts->role == MT_ROLE_MACHINERY;
    if (facts->role == MT_ROLE_ENTRY || facts->role == MT_ROLE_MACHINERY || facts->role == MT_ROLE_LIBRARY ||
        (facts->role == MT_ROLE_LIBC_CALL && stack.in_libc))
        return stack;
    stack.in_libc = facts->role == MT_ROLE_LIBC_CALL;
    if (facts->role == MT_ROLE_MAIN && !stack.in_main)
        stack = (struct mt_simplified_stack){.in_main = true};
    bool is_wrapper = facts->role == MT_ROLE_FOUND_WRAPPER && stack.has_code;
    stack.has_code |= facts->frame->module || facts->frame->language || facts->frame->label[0] != '[';
    stack.node = push(frames, tree, stack.node, raw_frame);
    stack.caller = is_wrapper ? stack.caller : stack.node;
    return stack;
}

static bool is_interpreters(const struct mt_frame_table *frames, const struct mt_prefix_tree *raw,
                            uint32_t node)
{
    const struct mt_frame_facts *facts = mt_frame_table_facts(frames, raw->nodes[node].frame);
    return node && (facts->role == MT_ROLE_MACHINERY || facts->frame->language == MT_LANGUAGE_PYTHON ||
                    facts->frame->language == MT_LANGUAGE_RUBY);
}

/* Nameless generated code between two frames of an interpreter is from its JIT compiler, and is passed over.
 */
static uint32_t caller_of(const struct mt_frame_table *frames, const struct mt_prefix_tree *raw,
                          uint32_t node)
{
    uint32_t parent = raw->nodes[node].parent;
    if (!parent)
        return 0;
    const struct mt_frame *frame = mt_frame_table_facts(frames, raw->nodes[parent].frame)->frame;
    bool is_compiled = !frame->module && !frame->function && is_interpreters(frames, raw, node) &&
                       is_interpreters(frames, raw, raw->nodes[parent].parent);
    return is_compiled ? raw->nodes[parent].parent : parent;
}

/* By raw node, for g_free(). */
static struct mt_simplified_stack *simplify_nodes(struct mt_frame_table *frames,
                                                  const struct mt_prefix_tree *raw,
                                                  struct mt_prefix_tree *simplified, const uint32_t *in_use)
{
    struct mt_simplified_stack *stacks = mt_huge_pages_for(g_new0(struct mt_simplified_stack, raw->count));
    for (uint32_t i = 1; i < raw->count; i++)
        if (in_use[i])
            stacks[i] =
                mt_simplify_step(frames, simplified, stacks[caller_of(frames, raw, i)], raw->nodes[i].frame);
    return stacks;
}

uint32_t mt_simplify_finish(struct mt_frame_table *frames, struct mt_prefix_tree *simplified,
                            struct mt_simplified_stack stack, uint32_t raw_frame)
{
    if (stack.has_code)
        return stack.caller;
    /* With no caller to fold into, the frame that allocated stays, or one frame for all machinery. */
    uint32_t innermost =
        stack.in_interpreter
            ? mt_frame_table_number(frames, mt_symbols_marker(frames->symbols, "[interpreter]"))
            : raw_frame;
    return push(frames, simplified, stack.node, innermost);
}

static uint32_t copy_path(const struct mt_prefix_tree *raw, struct mt_prefix_tree *simplified, uint32_t node,
                          GArray *scratch)
{
    for (g_array_set_size(scratch, 0); node; node = raw->nodes[node].parent)
        g_array_append_val(scratch, raw->nodes[node].frame);
    for (guint i = scratch->len; i-- > 0;)
        node = mt_prefix_tree_child(simplified, node, g_array_index(scratch, uint32_t, i));
    return node;
}

static void mark_in_use(const struct mt_prefix_tree *raw, uint32_t node, uint32_t *in_use)
{
    for (; node && !in_use[node]; node = raw->nodes[node].parent)
        in_use[node] = true;
}

static uint32_t *stack_to_simplify(struct mt_row *row)
{
    return row->sole_metric == MT_METRIC_HELD ? row->origin : row->node;
}

void mt_simplify_rows(struct mt_frame_table *frames, const struct mt_prefix_tree *raw,
                      struct mt_prefix_tree *simplified, GArray *rows)
{
    g_autofree uint32_t *in_use = mt_huge_pages_for(g_new0(uint32_t, raw->count));
    for (guint i = 0; i < rows->len; i++) {
        const uint32_t *stack = stack_to_simplify(&g_array_index(rows, struct mt_row, i));
        mark_in_use(raw, stack[MT_STACKS_SIMPLIFIED] ? 0 : stack[MT_STACKS_RAW], in_use);
    }
    g_autofree struct mt_simplified_stack *stacks = simplify_nodes(frames, raw, simplified, in_use);
    g_autoptr(GArray) scratch = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < rows->len; i++) {
        struct mt_row *row = &g_array_index(rows, struct mt_row, i);
        uint32_t *stack = stack_to_simplify(row), at = stack[MT_STACKS_RAW];
        if (stack == row->origin)
            row->node[MT_STACKS_SIMPLIFIED] = copy_path(raw, simplified, row->node[MT_STACKS_RAW], scratch);
        if (at && !stack[MT_STACKS_SIMPLIFIED])
            stack[MT_STACKS_SIMPLIFIED] =
                mt_simplify_finish(frames, simplified, stacks[at], raw->nodes[at].frame);
    }
}

void mt_simplify_to_callers(struct mt_frame_table *frames, const struct mt_prefix_tree *raw, uint32_t *nodes,
                            size_t count)
{
    g_autofree uint32_t *in_use = g_new0(uint32_t, raw->count);
    for (size_t i = 0; i < count; i++)
        mark_in_use(raw, nodes[i], in_use);
    struct mt_prefix_tree simplified;
    mt_prefix_tree_init(&simplified, frames);
    g_autofree struct mt_simplified_stack *stacks = simplify_nodes(frames, raw, &simplified, in_use);
    for (size_t i = 0; i < count; i++) {
        uint32_t at =
            nodes[i] ? mt_simplify_finish(frames, &simplified, stacks[nodes[i]], raw->nodes[nodes[i]].frame)
                     : 0;
        while (simplified.nodes[at].parent &&
               mt_frame_is_in_runtime(mt_frame_table_facts(frames, simplified.nodes[at].frame)->frame))
            at = simplified.nodes[at].parent;
        nodes[i] = simplified.nodes[at].frame;
    }
    mt_prefix_tree_clear(&simplified);
}
