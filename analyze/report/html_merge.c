/* html_merge.c: shrinks profiles that are too large for a page, by merging their smallest stacks.
 * - Nodes with the same path of names are one box on the page, so they stay or go together, on both sides of
 *   a comparison. Otherwise a box would show a part of its total, or a change that never happened.
 * - Amounts are only ever added up, never dropped. */
#include "report/html.h"

#include <math.h>
#include <string.h>

static const struct mt_frame other_frame = {.function = MT_HTML_OTHER, .label = MT_HTML_OTHER};

/* The weight of each path of names, by its hash. A collision only keeps a node that could have gone. */
struct paths {
    struct mt_labels *labels;
    float *weights;
    size_t mask;
    uint32_t *slots[2][MT_STACK_STYLE_COUNT]; /* by side, style and node */
};

static double share(double part, double whole)
{
    return whole > 0 ? fabs(part) / whole : 0;
}

/* The largest share that each row has of anything the page can show. Leaks come first: they are listed. */
static float *weigh_rows(const struct mt_profile *profile)
{
    g_autofree struct mt_amount *totals = g_new0(struct mt_amount, profile->heap_count * MT_METRIC_COUNT);
    for (size_t i = 0; i < profile->row_count; i++)
        for (size_t metric = 0, first = (size_t)profile->rows[i].heap * MT_METRIC_COUNT;
             metric < MT_METRIC_COUNT; metric++)
            mt_amount_add(&totals[first + metric], &profile->rows[i].amounts[metric]);

    float *weights = g_new0(float, profile->row_count);
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        const struct mt_amount *total = &totals[(size_t)row->heap * MT_METRIC_COUNT];
        double weight = 0;
        for (int metric = 0; metric < MT_METRIC_COUNT; metric++)
            weight = fmax(weight, fmax(share(row->amounts[metric].bytes, total[metric].bytes),
                                       share(row->amounts[metric].blocks, total[metric].blocks)));
        weights[i] = (float)(weight + (row->leak_kind != MT_LEAK_NONE));
    }
    for (size_t i = 0; i < profile->cohort_count; i++) {
        const struct mt_cohort *cohort = &profile->cohorts[i];
        const struct mt_amount *total = &totals[(size_t)profile->rows[cohort->row].heap * MT_METRIC_COUNT];
        double weight = share(cohort->amount.bytes, total[MT_METRIC_PEAK].bytes);
        weights[cohort->row] = fmaxf(weights[cohort->row], (float)weight);
    }
    return weights;
}

/* Adds a tree's weights to the paths, and returns each node's slot there. */
static uint32_t *weigh_tree(struct paths *paths, const struct mt_profile *profile, int style,
                            const float *row_weights)
{
    const struct mt_node *nodes = profile->nodes[style];
    size_t count = profile->node_count[style];
    g_autofree uint64_t *hashes = g_new(uint64_t, count);
    g_autofree float *weights = g_new0(float, count);
    uint32_t *slots = g_new0(uint32_t, count);
    hashes[0] = (uint64_t)style;
    for (size_t i = 1; i < count; i++) {
        uint64_t name = mt_labels_id(paths->labels, nodes[i].frame);
        uint64_t hash = (hashes[nodes[i].parent] + 2 * name + 2) * 0x9e3779b97f4a7c15;
        hashes[i] = hash ^ hash >> 32;
        slots[i] = (uint32_t)(hashes[i] & paths->mask);
    }
    for (size_t i = 0; i < profile->row_count; i++)
        weights[profile->rows[i].node[style]] += row_weights[i];
    for (size_t i = count - 1; i > 0; i--) {
        weights[nodes[i].parent] += weights[i];
        paths->weights[slots[i]] += weights[i];
    }
    return slots;
}

static struct paths weigh_paths(const struct mt_html_sides *whole)
{
    size_t nodes = whole->profiles[0]->node_count[MT_STACKS_RAW] * whole->count;
    struct paths paths = {.labels = whole->labels, .mask = ((size_t)8 << g_bit_storage(nodes)) - 1};
    paths.weights = g_new0(float, paths.mask + 1);
    for (size_t side = 0; side < whole->count; side++) {
        g_autofree float *row_weights = weigh_rows(whole->profiles[side]);
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            paths.slots[side][style] = weigh_tree(&paths, whole->profiles[side], style, row_weights);
    }
    return paths;
}

/* The lowest weight, in steps of a quarter of a doubling, that no more than `max_nodes` reach. */
static float find_threshold(const struct paths *paths, const struct mt_html_sides *whole, size_t max_nodes)
{
    enum { STEPS_PER_DOUBLING = 4, STEPS = 96 * STEPS_PER_DOUBLING, STEP_OF_ONE = 64 * STEPS_PER_DOUBLING };
    size_t counts[STEPS] = {0};
    for (size_t side = 0; side < whole->count; side++)
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            for (size_t i = 1; i < whole->profiles[side]->node_count[style]; i++) {
                float weight = paths->weights[paths->slots[side][style][i]];
                float step = STEP_OF_ONE + STEPS_PER_DOUBLING * log2f(weight);
                counts[(int)fminf(fmaxf(step, 0), STEPS - 1)]++;
            }
    int step = STEPS;
    for (size_t kept = 0; step > 0 && kept + counts[step - 1] <= max_nodes; step--)
        kept += counts[step - 1];
    return exp2f((float)(step - STEP_OF_ONE) / STEPS_PER_DOUBLING);
}

/* Fills in one of `out`'s trees, and returns where each of the old nodes went. */
static uint32_t *cut_tree(struct mt_profile *out, int style, const uint32_t *slots, const float *weights,
                          float threshold)
{
    const struct mt_node *old = out->nodes[style];
    size_t old_count = out->node_count[style];
    struct mt_node *nodes = g_new0(struct mt_node, old_count);
    uint32_t *moved = g_new0(uint32_t, old_count), count = 1;
    g_autofree uint32_t *other_under = g_new0(uint32_t, old_count);
    for (size_t i = 1; i < old_count; i++) {
        uint32_t parent = moved[old[i].parent];
        if (nodes[parent].frame == &other_frame) {
            moved[i] = parent;
        } else if (weights[slots[i]] >= threshold) {
            nodes[count] = (struct mt_node){parent, old[i].frame};
            moved[i] = count++;
        } else {
            if (!other_under[parent]) {
                nodes[count] = (struct mt_node){parent, &other_frame};
                other_under[parent] = count++;
            }
            moved[i] = other_under[parent];
        }
    }
    out->nodes[style] = nodes;
    out->node_count[style] = count;
    return moved;
}

static guint hash_row(gconstpointer key)
{
    const struct mt_row *row = key;
    return (row->node[MT_STACKS_RAW] * 31 + row->node[MT_STACKS_SIMPLIFIED]) * 8191 + row->process +
           g_direct_hash(row->test);
}

static gboolean same_row(gconstpointer first, gconstpointer second)
{
    const struct mt_row *a = first, *b = second;
    return !memcmp(a->node, b->node, sizeof a->node) && a->process == b->process && a->heap == b->heap &&
           a->leak_kind == b->leak_kind && a->test == b->test;
}

/* Returns where each of the old rows went. */
static uint32_t *merge_rows(struct mt_profile *out, uint32_t *const moved_nodes[MT_STACK_STYLE_COUNT])
{
    struct mt_row *rows = g_new(struct mt_row, out->row_count);
    uint32_t *moved = g_new(uint32_t, out->row_count), count = 0;
    g_autoptr(GHashTable) known = g_hash_table_new(hash_row, same_row);
    for (size_t i = 0; i < out->row_count; i++) {
        struct mt_row *row = &rows[count];
        *row = out->rows[i];
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            row->node[style] = moved_nodes[style][row->node[style]];
        struct mt_row *twin = g_hash_table_lookup(known, row);
        moved[i] = twin ? (uint32_t)(twin - rows) : count++;
        if (!twin)
            g_hash_table_add(known, row);
        for (int metric = 0; twin && metric < MT_METRIC_COUNT; metric++)
            mt_amount_add(&twin->amounts[metric], &row->amounts[metric]);
    }
    out->rows = rows;
    out->row_count = count;
    return moved;
}

/* Sorts the items and adds each to an equal one before it. Returns how many are left. */
static size_t add_up_equals(void *items, size_t count, size_t size, GCompareFunc compare,
                            void (*add)(void *sum, const void *part))
{
    if (!count)
        return 0;
    qsort(items, count, size, compare);
    char *first = items, *last = first;
    for (const char *next = first + size; next < first + count * size; next += size) {
        if (compare(last, next) == 0)
            add(last, next);
        else
            memmove(last += size, next, size);
    }
    return (size_t)(last - first) / size + 1;
}

static void add_cohort(void *sum, const void *part)
{
    mt_amount_add(&((struct mt_cohort *)sum)->amount, &((const struct mt_cohort *)part)->amount);
}

static int compare_cohorts(const void *first, const void *second)
{
    const struct mt_cohort *a = first, *b = second;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    if (a->born != b->born)
        return a->born - b->born;
    return a->from != b->from ? a->from - b->from : a->died - b->died;
}

static void merge_cohorts(struct mt_profile *out, const uint32_t *moved_rows)
{
    struct mt_cohort *cohorts = g_memdup2(out->cohorts, out->cohort_count * sizeof *cohorts);
    for (size_t i = 0; i < out->cohort_count; i++)
        cohorts[i].row = moved_rows[cohorts[i].row];
    out->cohorts = cohorts;
    out->cohort_count =
        add_up_equals(cohorts, out->cohort_count, sizeof *cohorts, compare_cohorts, add_cohort);
}

static void add_bucket(void *sum, const void *part)
{
    ((struct mt_bucket *)sum)->count += ((const struct mt_bucket *)part)->count;
}

static int compare_buckets(const void *first, const void *second)
{
    const struct mt_bucket *a = first, *b = second;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    return a->kind != b->kind ? a->kind - b->kind : a->bucket - b->bucket;
}

static void merge_buckets(struct mt_profile *out, const uint32_t *moved_rows)
{
    struct mt_bucket *buckets = g_memdup2(out->buckets, out->bucket_count * sizeof *buckets);
    for (size_t i = 0; i < out->bucket_count; i++)
        buckets[i].row = moved_rows[buckets[i].row];
    out->buckets = buckets;
    out->bucket_count =
        add_up_equals(buckets, out->bucket_count, sizeof *buckets, compare_buckets, add_bucket);
}

struct mt_html_sides mt_html_merge(const struct mt_html_sides *whole, size_t max_nodes)
{
    struct paths paths = weigh_paths(whole);
    float threshold = find_threshold(&paths, whole, max_nodes);
    struct mt_html_sides merged = *whole;
    for (size_t side = 0; side < whole->count; side++) {
        struct mt_profile *out = g_memdup2(whole->profiles[side], sizeof *out);
        uint32_t *moved_nodes[MT_STACK_STYLE_COUNT];
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            moved_nodes[style] = cut_tree(out, style, paths.slots[side][style], paths.weights, threshold);
        g_autofree uint32_t *moved_rows = merge_rows(out, moved_nodes);
        merge_cohorts(out, moved_rows);
        merge_buckets(out, moved_rows);
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++) {
            g_free(moved_nodes[style]);
            g_free(paths.slots[side][style]);
        }
        merged.profiles[side] = out;
    }
    g_free(paths.weights);
    return merged;
}

void mt_html_merge_free(struct mt_html_sides *merged)
{
    for (size_t side = 0; side < merged->count; side++) {
        const struct mt_profile *profile = merged->profiles[side];
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            g_free((gpointer)profile->nodes[style]);
        g_free((gpointer)profile->rows);
        g_free((gpointer)profile->cohorts);
        g_free((gpointer)profile->buckets);
        g_free((gpointer)profile);
    }
}
