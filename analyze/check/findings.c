/* findings.c: sums rows by the test to blame, and by the process that broke a limit. */
#include "check/result_private.h"

#include "base/text.h"
#include "check/stack_line.h"

enum { MOST_NAME_BYTES = 200 };

struct blame {
    struct mt_check_result *result;
    GPtrArray *titles; /* by process */
    GHashTable *known; /* struct mt_finding, by executable and name */
};

static void free_stack(void *pointer)
{
    struct mt_finding_stack *entry = pointer;
    g_free(entry->stack);
    g_free(entry);
}

void mt_finding_free(void *finding)
{
    struct mt_finding *own = finding;
    g_free(own->name);
    g_free(own->program);
    g_ptr_array_unref(own->stacks);
    g_hash_table_unref(own->by_stack);
    g_free(own);
}

static guint hash_stack(const void *entry)
{
    return g_str_hash(((const struct mt_finding_stack *)entry)->stack);
}

static gboolean same_stack(const void *left, const void *right)
{
    const struct mt_finding_stack *a = left, *b = right;
    return a->indirect == b->indirect && g_str_equal(a->stack, b->stack);
}

static struct mt_finding *add_finding(GPtrArray *findings, const char *name, const struct mt_process *process)
{
    struct mt_finding *finding = g_new(struct mt_finding, 1);
    *finding = (struct mt_finding){
        .name = mt_text_printable(name),
        .program = mt_text_printable(process->name),
        .stacks = g_ptr_array_new_with_free_func(free_stack),
        .by_stack = g_hash_table_new(hash_stack, same_stack),
        .metric = MT_METRIC_LEAKED,
    };
    g_ptr_array_add(findings, finding);
    return finding;
}

static void add_stack(struct mt_finding *finding, const struct mt_profile *profile, const struct mt_row *row,
                      const struct mt_amount *amount)
{
    struct mt_finding_stack wanted = {.stack = mt_stack_line(profile, row),
                                      .indirect = row->leak_kind == MT_LEAK_INDIRECT};
    struct mt_finding_stack *entry = g_hash_table_lookup(finding->by_stack, &wanted);
    if (entry) {
        g_free(wanted.stack);
    } else {
        entry = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(finding->by_stack, entry);
        g_ptr_array_add(finding->stacks, entry);
    }
    entry->bytes += amount->bytes;
    entry->blocks += amount->blocks;
    finding->bytes += amount->bytes;
    finding->blocks += amount->blocks;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct mt_finding_stack *a = *(struct mt_finding_stack *const *)left,
                                  *b = *(struct mt_finding_stack *const *)right;
    if (a->indirect != b->indirect)
        return a->indirect - b->indirect;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : strcmp(a->stack, b->stack);
}

static int compare_findings(const void *left, const void *right)
{
    const struct mt_finding *a = *(struct mt_finding *const *)left, *b = *(struct mt_finding *const *)right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : strcmp(a->name, b->name);
}

static void sort_findings(GPtrArray *findings)
{
    g_ptr_array_sort(findings, compare_findings);
    for (guint i = 0; i < findings->len; i++)
        g_ptr_array_sort(((struct mt_finding *)findings->pdata[i])->stacks, compare_stacks);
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

/* A program's name, with its arguments if it ran with several sets of them: each is a test to CTest. */
static GPtrArray *title_processes(const struct mt_check_result *result)
{
    const struct mt_profile *profile = result->profile;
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
    return titles;
}

/* `test` may be NULL. */
static struct mt_finding *finding_for(struct blame *blame, uint32_t index, const char *test)
{
    const struct mt_process *process = &blame->result->profile->processes[index];
    bool is_program = !test || g_str_equal(test, process->name);
    const char *name = is_program ? blame->titles->pdata[index] : test;
    g_autofree char *key = g_strconcat(process->executable, "\n", name, NULL);
    struct mt_finding *finding = g_hash_table_lookup(blame->known, key);
    if (!finding) {
        finding = add_finding(blame->result->tests, name, process);
        finding->is_program = is_program;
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
            is_pool |= g_str_equal(process->heaps[heap].name, name);
        if (!is_pool)
            finding_for(blame, index, name);
    }
}

void mt_findings_add_leaks(struct mt_check_result *result, const struct mt_check_config *config,
                           const struct mt_amount *leaked, const struct mt_image *const *images)
{
    const struct mt_profile *profile = result->profile;
    g_autoptr(GPtrArray) titles = title_processes(result);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct blame blame = {result, titles, known};
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        if (!result->judged[row->process])
            continue;
        struct mt_finding *finding = finding_for(&blame, row->process, row->test);
        if (result->reported[i])
            add_stack(finding, profile, row, &leaked[i]);
        if (config->reachable) {
            const struct mt_amount *kept = &row->amounts[MT_METRIC_RETAINED],
                                   *lost = &row->amounts[MT_METRIC_LEAKED];
            finding->reachable_bytes += kept->bytes - lost->bytes;
            finding->reachable_blocks += kept->blocks - lost->blocks;
        }
    }
    for (uint32_t i = 0; i < profile->process_count && config->all_tests; i++)
        if (result->judged[i])
            list_tests(&blame, i, images[i]);
    sort_findings(result->tests);
}

void mt_findings_add_over_limit(struct mt_check_result *result, enum mt_metric metric, uint64_t limit_bytes)
{
    if (limit_bytes == MT_NO_LIMIT)
        return;
    const struct mt_profile *profile = result->profile;
    g_autoptr(GPtrArray) titles = title_processes(result);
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
            *over = add_finding(result->over_limit, titles->pdata[row->process],
                                &profile->processes[row->process]);
            (*over)->is_program = true;
            (*over)->metric = metric;
            (*over)->limit_bytes = limit_bytes;
        }
        add_stack(*over, profile, row, &row->amounts[metric]);
    }
    sort_findings(result->over_limit);
}
