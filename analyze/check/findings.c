/* findings.c: sums rows by the test to blame, and by the process that broke a limit. */
#include "check/result_private.h"

#include "check/ctest_log.h"
#include "check/stack_line.h"
#include "common/name_marks.h"

enum { MOST_NAME_BYTES = 200 };

struct blame {
    struct mt_check_result *result;
    GPtrArray *findings;
    GHashTable *known; /* the same, by executable and name */
};

static char *stack_text(const struct mt_profile *profile, const struct mt_check_config *config,
                        const struct mt_row *row)
{
    return config->whole_stacks ? mt_stack_line_whole(profile, row) : mt_stack_line(profile, row);
}

static char *with_arguments(const struct mt_process *process)
{
    GString *line = g_string_new(process->name);
    for (size_t i = 1; process->command[0] && process->command[i]; i++) {
        if (line->len + strlen(process->command[i]) > MOST_NAME_BYTES) {
            g_string_append(line, " …");
            break;
        }
        g_string_append_printf(line, " %s", process->command[i]);
    }
    return g_string_free(line, FALSE);
}

GPtrArray *mt_findings_title_processes(const struct mt_profile *profile)
{
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GHashTable) varied = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct mt_process *process = &profile->processes[i];
        if (!(process->options & MT_OPTION_LEAKS))
            continue;
        char *line = with_arguments(process);
        const char *earlier = g_hash_table_lookup(lines, process->executable);
        if (earlier && !g_str_equal(earlier, line))
            g_hash_table_add(varied, (void *)process->executable);
        g_hash_table_insert(lines, (void *)process->executable, line);
    }
    GPtrArray *titles = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct mt_process *process = &profile->processes[i];
        bool is_varied = g_hash_table_contains(varied, process->executable);
        g_ptr_array_add(titles, is_varied ? with_arguments(process) : g_strdup(process->name));
    }
    mt_ctest_log_name_processes(profile, titles);
    return titles;
}

/* `test` may be NULL. */
static struct mt_finding *finding_for(struct blame *blame, uint32_t index, const char *test)
{
    const struct mt_process *process = &blame->result->profile->processes[index];
    bool is_program = !test || g_str_equal(test, process->name);
    const char *name = is_program ? blame->result->titles->pdata[index] : test;
    g_autofree char *key = g_strconcat(process->executable, "\n", name, NULL);
    struct mt_finding *finding = g_hash_table_lookup(blame->known, key);
    if (!finding) {
        finding = mt_finding_add(blame->findings, name, process->name, is_program);
        g_hash_table_insert(blame->known, g_steal_pointer(&key), finding);
    }
    return finding;
}

/* A scope that allocated nothing has no row, only a name; and so has a pool, which is a heap. */
static void list_tests(struct blame *blame, uint32_t index, const struct mt_image *image)
{
    const struct mt_process *process = &blame->result->profile->processes[index];
    finding_for(blame, index, NULL);
    for (guint i = 0; i < image->definitions.names->len; i++) {
        const char *name = image->definitions.names->pdata[i];
        bool is_pool = false;
        for (size_t heap = 0; heap < process->heap_count; heap++)
            is_pool |=
                process->heaps[heap].number == MT_FIRST_NAME && g_str_equal(process->heaps[heap].name, name);
        /* Only a row can show that a marked name is a test's. But Check and Unity name nothing else. */
        if (!is_pool && *name != MT_NAME_OF_THREAD)
            finding_for(blame, index, name + mt_name_is_marked(name));
    }
}

/* GLib's suites have paths as its tests do, and it allocates in them. */
static void drop_clean_suites(GPtrArray *tests)
{
    g_autoptr(GHashTable) suites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < tests->len; i++) {
        const struct mt_finding *test = tests->pdata[i];
        for (const char *end = test->name; *test->name == '/' && (end = strchr(end + 1, '/'));)
            g_hash_table_add(suites,
                             g_strdup_printf("%s\n%.*s", test->program, (int)(end - test->name), test->name));
    }
    for (guint i = tests->len; i-- > 0;) {
        const struct mt_finding *test = tests->pdata[i];
        g_autofree char *key = g_strconcat(test->program, "\n", test->name, NULL);
        if (test->blocks == 0 && g_hash_table_contains(suites, key))
            g_ptr_array_remove_index_fast(tests, i);
    }
}

/* Leaked blocks are retained too, in other rows with the same stacks. */
static void add_reachable(struct mt_check_result *result, const struct mt_check_config *config)
{
    const struct mt_profile *profile = result->profile;
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct blame blame = {result, result->reachable, known};
    for (const struct mt_row *row = profile->rows; row < profile->rows + profile->row_count; row++) {
        const struct mt_amount *kept = &row->amounts[MT_METRIC_RETAINED],
                               *lost = &row->amounts[MT_METRIC_LEAKED];
        struct mt_amount amount = {.bytes = kept->bytes - lost->bytes, .blocks = kept->blocks - lost->blocks};
        if (result->judged[row->process] && amount.blocks != 0)
            mt_finding_add_stack(finding_for(&blame, row->process, row->test),
                                 stack_text(profile, config, row), false, &amount);
    }
    mt_finding_sort_all(result->reachable);
}

void mt_findings_add_leaks(struct mt_check_result *result, const struct mt_check_config *config,
                           const struct mt_amount *leaked, const struct mt_image *const *images)
{
    const struct mt_profile *profile = result->profile;
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree struct mt_finding **tests = g_new0(struct mt_finding *, profile->row_count);
    struct blame blame = {result, result->tests, known};
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        if (result->judged[row->process])
            tests[i] = finding_for(&blame, row->process, row->test);
        if (tests[i] && result->reported[i])
            mt_finding_add_stack(tests[i], stack_text(profile, config, row),
                                 row->leak_kind == MT_LEAK_INDIRECT, &leaked[i]);
    }
    for (uint32_t i = 0; i < profile->process_count && config->all_tests; i++)
        if (result->judged[i])
            list_tests(&blame, i, images[i]);
    drop_clean_suites(result->tests);
    mt_finding_sort_all(result->tests);
    if (!config->whole_stacks)
        mt_causes_add_failures(result, leaked, tests);
    if (config->reachable)
        add_reachable(result, config);
}

void mt_findings_add_over_limit(struct mt_check_result *result, const struct mt_check_config *config,
                                enum mt_metric metric, uint64_t limit_bytes)
{
    if (limit_bytes == MT_NO_LIMIT)
        return;
    const struct mt_profile *profile = result->profile;
    g_autofree double *sums = g_new0(double, profile->process_count);
    g_autofree struct mt_finding **over_limit = g_new0(struct mt_finding *, profile->process_count);
    for (size_t i = 0; i < profile->row_count; i++)
        sums[profile->rows[i].process] += profile->rows[i].amounts[metric].bytes;
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        struct mt_finding **over = &over_limit[row->process];
        if (sums[row->process] <= (double)limit_bytes || row->amounts[metric].blocks == 0)
            continue;
        if (!*over) {
            *over = mt_finding_add(result->over_limit, result->titles->pdata[row->process],
                                   profile->processes[row->process].name, true);
            (*over)->metric = metric;
            (*over)->limit_bytes = limit_bytes;
        }
        mt_finding_add_stack(*over, stack_text(profile, config, row), false, &row->amounts[metric]);
    }
    mt_finding_sort_all(result->over_limit);
}
