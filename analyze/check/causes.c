/* causes.c: says once what many tests leak in the same way. A cause is the line that allocated a leaked
 * block; the blocks that only leaked blocks point to belong to the cause of those. Each reported row goes
 * into exactly one failure: its cause's if that is widespread, and otherwise its test's. */
#include "check/result_private.h"

#include "check/match.h"
#include "check/stack_line.h"

/* A few tests read better one by one. A helper in the tests' own file is less likely to be at fault than its
 * callers, so it takes more of them. */
enum { FEWEST_TESTS_OF_LIBRARY = 5, FEWEST_TESTS_OF_HELPER = 11 };

struct cause {
    GPtrArray *tests;      /* struct mt_finding, each once */
    GHashTable *has_test;  /* the same, as a set */
    GArray *rows;          /* uint32_t */
    GPtrArray *first_path; /* the first row's frames */
    guint common_frames;   /* how many inner frames all its paths share */
    bool is_in_library;
};

struct grouper {
    struct mt_check_result *result;
    const struct mt_amount *leaked;
    struct mt_finding *const *tests; /* by row, like the one before and the one after */
    uint32_t *holders;               /* the row whose blocks hold a row's; else that row itself */
    GHashTable *causes;              /* by place */
    GHashTable *remainders;          /* what is left of a test, by the test */
};

static void free_cause(void *pointer)
{
    struct cause *cause = pointer;
    g_ptr_array_unref(cause->tests);
    g_hash_table_unref(cause->has_test);
    g_array_unref(cause->rows);
    g_clear_pointer(&cause->first_path, g_ptr_array_unref);
    g_free(cause);
}

/* A cycle has no direct block, so there the first row reached stands in for one. */
static uint32_t *find_holders(const struct mt_check_result *result)
{
    const struct mt_profile *profile = result->profile;
    /* A list of holds for each row, linked through 1 + their indexes. */
    g_autofree uint32_t *first = g_new0(uint32_t, profile->row_count);
    g_autofree uint32_t *next = g_new(uint32_t, profile->hold_count);
    for (uint32_t i = 0; i < profile->hold_count; i++) {
        uint32_t row = profile->leaked_blocks[profile->holds[i].holder].row;
        next[i] = first[row];
        first[row] = i + 1;
    }
    uint32_t *holders = g_new(uint32_t, profile->row_count);
    for (uint32_t i = 0; i < profile->row_count; i++)
        holders[i] = i;
    g_autofree bool *reached = g_new0(bool, profile->row_count);
    g_autofree uint32_t *pending = g_new(uint32_t, profile->row_count);
    for (enum mt_leak_kind kind = MT_LEAK_DIRECT; kind <= MT_LEAK_INDIRECT; kind++) {
        for (uint32_t root = 0; root < profile->row_count; root++) {
            if (!result->reported[root] || reached[root] || profile->rows[root].leak_kind != kind)
                continue;
            reached[root] = true;
            pending[0] = root;
            for (size_t count = 1; count > 0;) {
                for (uint32_t hold = first[pending[--count]]; hold; hold = next[hold - 1]) {
                    uint32_t row = profile->leaked_blocks[profile->holds[hold - 1].held].row;
                    if (reached[row] || profile->rows[row].leak_kind != MT_LEAK_INDIRECT)
                        continue;
                    reached[row] = true;
                    holders[row] = root;
                    pending[count++] = row;
                }
            }
        }
    }
    return holders;
}

/* Programs may have reached one source file by different paths. */
static const char *file_name(const struct mt_frame *frame)
{
    const char *slash = frame->file ? strrchr(frame->file, '/') : NULL;
    return slash ? slash + 1 : frame->file ? frame->file : "";
}

/* By name, not by address: a static library is in every test program. */
static void append_place(GString *key, const struct mt_frame *frame)
{
    g_string_append_printf(key, "%s\n%s\n%u\n", frame->label, file_name(frame), frame->line);
}

static bool same_place(const struct mt_frame *a, const struct mt_frame *b)
{
    return g_str_equal(a->label, b->label) && g_str_equal(file_name(a), file_name(b)) && a->line == b->line;
}

/* The frames of a row, innermost first, that lie outside its test's file. If the test's own file allocated,
 * only the frame that did. */
static GPtrArray *path_of(const struct mt_profile *profile, uint32_t row, bool *is_in_library)
{
    struct mt_leak_stack stack = mt_leak_stack_of(profile, &profile->rows[row], MT_STACKS_SIMPLIFIED);
    const struct mt_frame *const *frames = (const struct mt_frame *const *)stack.frames->pdata;
    guint own = mt_stack_line_own_frames(stack.frames), count = 0;
    while (count < own && (frames[count]->module != frames[own - 1]->module ||
                           g_strcmp0(frames[count]->file, frames[own - 1]->file) != 0))
        count++;
    *is_in_library = count > 0;
    g_ptr_array_set_size(stack.frames, (gint)MIN(MAX(count, 1), own));
    return stack.frames;
}

static struct cause *cause_for(struct grouper *grouper, uint32_t row)
{
    bool is_in_library;
    g_autoptr(GPtrArray) path = path_of(grouper->result->profile, row, &is_in_library);
    g_autoptr(GString) key = g_string_new(NULL);
    if (path->len)
        append_place(key, path->pdata[0]);
    struct cause *cause = g_hash_table_lookup(grouper->causes, key->str);
    if (!cause) {
        cause = g_new(struct cause, 1);
        *cause = (struct cause){.tests = g_ptr_array_new(),
                                .has_test = g_hash_table_new(NULL, NULL),
                                .rows = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                .first_path = g_ptr_array_ref(path),
                                .common_frames = path->len};
        g_hash_table_insert(grouper->causes, g_strdup(key->str), cause);
    }
    guint common = 0;
    while (common < MIN(cause->common_frames, path->len) &&
           same_place(path->pdata[common], cause->first_path->pdata[common]))
        common++;
    cause->common_frames = common;
    cause->is_in_library |= is_in_library;
    return cause;
}

/* Each way into the cause is shown by the first stack that takes it. */
static void add_example(struct grouper *grouper, const struct cause *cause, struct mt_finding *failure,
                        GHashTable *examples, uint32_t index)
{
    const struct mt_profile *profile = grouper->result->profile;
    bool is_in_library;
    g_autoptr(GPtrArray) path = path_of(profile, index, &is_in_library);
    g_autoptr(GString) way = g_string_new(NULL);
    if (path->len > cause->common_frames)
        append_place(way, path->pdata[cause->common_frames]);
    const struct mt_finding_stack *example = g_hash_table_lookup(examples, way->str);
    g_autofree char *stack = mt_stack_line(profile, &profile->rows[index]);
    bool indirect = example ? example->indirect : profile->rows[index].leak_kind == MT_LEAK_INDIRECT;
    struct mt_finding_stack *entry = mt_finding_add_stack(failure, g_strdup(example ? example->stack : stack),
                                                          indirect, &grouper->leaked[index]);
    entry->is_example |= !g_str_equal(entry->stack, stack);
    g_hash_table_insert(examples, g_strdup(way->str), entry);
}

/* What leaks outside any test goes by its program, which is no test. Where all do, the programs are the
 * tests. */
static char *count_tests(const GPtrArray *findings)
{
    guint programs = 0;
    for (guint i = 0; i < findings->len; i++)
        programs += ((const struct mt_finding *)findings->pdata[i])->is_program;
    guint tests = findings->len - programs;
    if (!tests || !programs)
        return g_strdup_printf("%u tests", findings->len);
    return g_strdup_printf("%u test%s and %u program%s", tests, tests == 1 ? "" : "s", programs,
                           programs == 1 ? "" : "s");
}

static void add_widespread(struct grouper *grouper, const struct cause *cause)
{
    g_autofree char *name = count_tests(cause->tests);
    struct mt_finding *failure = mt_finding_add(grouper->result->failures, name, "", true);
    failure->tests = g_ptr_array_ref(cause->tests);
    g_autoptr(GHashTable) examples = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < cause->rows->len; i++) {
        uint32_t row = g_array_index(cause->rows, uint32_t, i);
        if (grouper->holders[row] == row) {
            add_example(grouper, cause, failure, examples, row);
        } else {
            mt_amount_add(&failure->held, &grouper->leaked[row]);
            failure->bytes += grouper->leaked[row].bytes;
            failure->blocks += grouper->leaked[row].blocks;
        }
    }
}

static void add_to_test(struct grouper *grouper, uint32_t index)
{
    const struct mt_finding *test = grouper->tests[index];
    struct mt_finding *failure = g_hash_table_lookup(grouper->remainders, test);
    if (!failure) {
        failure = mt_finding_add(grouper->result->failures, test->name, test->program, test->is_program);
        g_hash_table_insert(grouper->remainders, (void *)test, failure);
    }
    const struct mt_row *row = &grouper->result->profile->rows[index];
    mt_finding_add_stack(failure, mt_stack_line(grouper->result->profile, row),
                         row->leak_kind == MT_LEAK_INDIRECT, &grouper->leaked[index]);
}

static void add_cause(G_GNUC_UNUSED void *place, void *value, void *grouper)
{
    const struct cause *cause = value;
    if (cause->tests->len >= (cause->is_in_library ? FEWEST_TESTS_OF_LIBRARY : FEWEST_TESTS_OF_HELPER))
        add_widespread(grouper, cause);
    else
        for (guint i = 0; i < cause->rows->len; i++)
            add_to_test(grouper, g_array_index(cause->rows, uint32_t, i));
}

void mt_causes_add_failures(struct mt_check_result *result, const struct mt_amount *leaked,
                            struct mt_finding *const *tests)
{
    g_autofree uint32_t *holders = find_holders(result);
    g_autoptr(GHashTable) causes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_cause);
    g_autoptr(GHashTable) remainders = g_hash_table_new(NULL, NULL);
    struct grouper grouper = {result, leaked, tests, holders, causes, remainders};
    for (uint32_t row = 0; row < result->profile->row_count; row++) {
        if (!result->reported[row])
            continue;
        struct cause *cause = cause_for(&grouper, holders[row]);
        g_array_append_val(cause->rows, row);
        if (g_hash_table_add(cause->has_test, tests[row]))
            g_ptr_array_add(cause->tests, tests[row]);
    }
    g_hash_table_foreach(causes, add_cause, &grouper);
    mt_finding_sort_all(result->failures);
}
