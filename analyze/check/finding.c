/* finding.c: a finding and its stacks. */
#include "check/result_private.h"

#include "base/text.h"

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
    g_clear_pointer(&own->tests, g_ptr_array_unref);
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

struct mt_finding *mt_finding_add(GPtrArray *findings, const char *name, const char *program, bool is_program)
{
    struct mt_finding *finding = g_new(struct mt_finding, 1);
    *finding = (struct mt_finding){
        .name = mt_text_printable(name),
        .program = mt_text_printable(program),
        .is_program = is_program,
        .stacks = g_ptr_array_new_with_free_func(free_stack),
        .by_stack = g_hash_table_new(hash_stack, same_stack),
        .metric = MT_METRIC_LEAKED,
    };
    g_ptr_array_add(findings, finding);
    return finding;
}

struct mt_finding_stack *mt_finding_add_stack(struct mt_finding *finding, char *stack, bool indirect,
                                              const struct mt_amount *amount)
{
    struct mt_finding_stack wanted = {.stack = stack, .indirect = indirect};
    struct mt_finding_stack *entry = g_hash_table_lookup(finding->by_stack, &wanted);
    if (entry) {
        g_free(stack);
    } else {
        entry = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(finding->by_stack, entry);
        g_ptr_array_add(finding->stacks, entry);
    }
    entry->bytes += amount->bytes;
    entry->blocks += amount->blocks;
    finding->bytes += amount->bytes;
    finding->blocks += amount->blocks;
    return entry;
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

static void sort_stacks(struct mt_finding *finding)
{
    for (guint i = finding->stacks->len; i-- > 0;) {
        const struct mt_finding_stack *entry = finding->stacks->pdata[i];
        if (entry->blocks > 0)
            continue;
        g_hash_table_remove(finding->by_stack, entry);
        g_ptr_array_remove_index_fast(finding->stacks, i);
    }
    g_ptr_array_sort(finding->stacks, compare_stacks);
}

void mt_finding_sort_all(GPtrArray *findings)
{
    g_ptr_array_sort(findings, compare_findings);
    for (guint i = 0; i < findings->len; i++)
        sort_stacks(findings->pdata[i]);
}
