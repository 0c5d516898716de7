/* marked_names.c: the tracer marks a name that is a test's only if the stack bears that out. */
#include "model/profile_builder.h"

#include "common/name_marks.h"

/* Or one of the compiler's copies of it, such as run_test.constprop.0. */
static bool is_function(const struct mt_frame *frame, const char *name, const char *suffix)
{
    if (!g_str_has_prefix(frame->label, name) || !g_str_has_prefix(frame->label + strlen(name), suffix))
        return false;
    char next = frame->label[strlen(name) + strlen(suffix)];
    return !next || next == '.' || next == '(';
}

/* Check and Unity keep a test's name after it has ended. Their runners call setjmp, so are never inlined. */
static bool is_in_last_test(const struct mt_node *nodes, uint32_t node, const char *name)
{
    static const char *const runners[] = {"tcase_run_tfun_nofork", "UnityDefaultTestRun", "UnityTestRunner",
                                          "run_test"};
    const struct mt_frame *frame = NULL;
    for (; node; node = nodes[node].parent) {
        frame = nodes[node].frame;
        if (is_function(frame, "srunner_run_setup", ""))
            return false;
        if (is_function(frame, name, "") || is_function(frame, name, "_fn"))
            return true;
        for (size_t i = 0; i < G_N_ELEMENTS(runners); i++)
            if (is_function(frame, runners[i], ""))
                return true;
    }
    /* Another thread's stack begins in libc. It cannot show the runner, and counts as under any scope. */
    return frame && frame->module && g_str_has_prefix(frame->module->name, "libc.so");
}

static bool is_in_test_thread(const struct mt_node *nodes, uint32_t node)
{
    while (node && !g_str_has_prefix(nodes[node].frame->label, "test::run_test"))
        node = nodes[node].parent;
    return node;
}

/* A thread that a Rust test starts runs one of its closures: CRATE::TEST::{closure}. A thread that is not a
 * test's may be named after the function that started it, so `own_name` does not count. */
static const char *owner_of_closure(struct mt_profile_builder *builder, uint32_t node, const char *own_name)
{
    const struct mt_node *nodes = builder->profile.nodes[MT_STACKS_RAW];
    const char *owner = NULL;
    for (; node; node = nodes[node].parent) {
        const char *crate_end = strstr(nodes[node].frame->label, "::");
        const char *end = crate_end ? strstr(crate_end + 2, "::{") : NULL;
        g_autofree char *path = end ? g_strndup(crate_end + 2, (size_t)(end - crate_end - 2)) : NULL;
        const char *known = path ? g_hash_table_lookup(builder->thread_names, path) : NULL;
        if (known && g_strcmp0(known, own_name) != 0)
            owner = known;
    }
    return owner;
}

void mt_profile_builder_add_thread_names(struct mt_profile_builder *builder, const struct mt_image *image)
{
    for (guint i = 0; i < image->definitions.names->len; i++) {
        const char *name = image->definitions.names->pdata[i];
        if (*name != MT_NAME_OF_THREAD)
            continue;
        if (!builder->thread_names)
            builder->thread_names = g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_add(builder->thread_names, g_string_chunk_insert_const(builder->strings, name + 1));
    }
}

const char *mt_profile_builder_confirm_name(struct mt_profile_builder *builder, const struct mt_row *row)
{
    const struct mt_node *nodes = builder->profile.nodes[MT_STACKS_RAW];
    uint32_t node = row->node[MT_STACKS_RAW];
    if (row->test && !mt_name_is_marked(row->test))
        return row->test;
    const char *name = row->test ? row->test + 1 : NULL;
    if (name && (*row->test == MT_NAME_OF_THREAD ? is_in_test_thread(nodes, node)
                                                 : is_in_last_test(nodes, node, name)))
        return g_string_chunk_insert_const(builder->strings, name);
    return builder->thread_names ? owner_of_closure(builder, node, name) : NULL;
}
