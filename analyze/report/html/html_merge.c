/* html_merge.c: shrinks profiles that are too large for a page, by merging their smallest stacks.
 * - Nodes with the same path of names are one box on the page, so they stay or go together, on both sides of
 *   a comparison. Otherwise a box would show a part of its total, or a change that never happened.
 * - Amounts are only ever added up, never dropped. */
#include "base/huge_pages.h"
#include "base/pair_map.h"
#include "profile/cohorts.h"
#include "report/html/html.h"

#include <math.h>
#include <string.h>

static const struct mt_frame other_frame = {.function = MT_OTHER_LABEL, .label = MT_OTHER_LABEL};

/* Numbers the paths of names. Each style's root has the style's number. */
struct paths {
    struct mt_labels *labels;
    struct mt_pair_map children;                 /* path and name to path */
    float *weights;                              /* by path */
    uint32_t *of_nodes[2][MT_STACK_STYLE_COUNT]; /* by side, style and node */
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
            mt_amount_add(&totals[first + metric], mt_row_amount(&profile->rows[i], metric));

    float *weights = g_new0(float, profile->row_count);
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        const struct mt_amount *total = &totals[(size_t)row->heap * MT_METRIC_COUNT];
        double weight = 0;
        for (int metric = 0; metric < MT_METRIC_COUNT; metric++)
            weight = fmax(weight, fmax(share(mt_row_amount(row, metric)->bytes, total[metric].bytes),
                                       share(mt_row_amount(row, metric)->blocks, total[metric].blocks)));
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

static uint32_t path_to(struct paths *paths, uint32_t parent, const struct mt_frame *frame)
{
    uint32_t name = mt_labels_id(paths->labels, frame),
             path = mt_pair_map_get(&paths->children, parent, name);
    if (!path) {
        path = MT_STACK_STYLE_COUNT + (uint32_t)paths->children.count;
        mt_pair_map_add(&paths->children, parent, name, path);
    }
    return path;
}

static uint32_t *number_paths(struct paths *paths, const struct mt_profile *profile, int style)
{
    const struct mt_node *nodes = profile->nodes[style];
    uint32_t *of_nodes = mt_huge_pages_for(g_new(uint32_t, profile->node_count[style]));
    of_nodes[0] = (uint32_t)style;
    for (size_t i = 1; i < profile->node_count[style]; i++)
        of_nodes[i] = path_to(paths, of_nodes[nodes[i].parent], nodes[i].frame);
    return of_nodes;
}

/* Adds a tree's weights to those of its paths. */
static void weigh_tree(float *path_weights, const uint32_t *paths, const struct mt_profile *profile,
                       int style, const float *row_weights)
{
    const struct mt_node *nodes = profile->nodes[style];
    g_autofree float *weights = mt_huge_pages_for(g_new0(float, profile->node_count[style]));
    for (size_t i = 0; i < profile->row_count; i++) {
        weights[profile->rows[i].node[style]] += row_weights[i];
        weights[profile->rows[i].origin[style]] += row_weights[i];
    }
    for (size_t i = profile->node_count[style] - 1; i > 0; i--) {
        weights[nodes[i].parent] += weights[i];
        path_weights[paths[i]] += weights[i];
    }
}

static struct paths weigh_paths(const struct mt_html_sides *whole)
{
    struct paths paths = {.labels = whole->labels};
    for (size_t side = 0; side < whole->count; side++)
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            paths.of_nodes[side][style] = number_paths(&paths, whole->profiles[side], style);
    size_t count = MT_STACK_STYLE_COUNT + paths.children.count;
    mt_pair_map_clear(&paths.children);
    paths.weights = mt_huge_pages_for(g_new0(float, count));
    for (size_t side = 0; side < whole->count; side++) {
        g_autofree float *row_weights = weigh_rows(whole->profiles[side]);
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            weigh_tree(paths.weights, paths.of_nodes[side][style], whole->profiles[side], style, row_weights);
    }
    return paths;
}

/* A float's exponent and the next two bits rank it, in four steps to a doubling. */
enum { STEP_SHIFT = 21, STEPS = 1 << (32 - STEP_SHIFT) };

static uint32_t step_of(float weight)
{
    uint32_t bits;
    memcpy(&bits, &weight, sizeof bits);
    return bits >> STEP_SHIFT;
}

/* The lowest step that no more than `max_nodes` reach. */
static uint32_t find_threshold(const struct paths *paths, const struct mt_html_sides *whole, size_t max_nodes)
{
    size_t counts[STEPS] = {0};
    for (size_t side = 0; side < whole->count; side++)
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            for (size_t i = 1; i < whole->profiles[side]->node_count[style]; i++)
                counts[step_of(paths->weights[paths->of_nodes[side][style][i]])]++;
    uint32_t step = STEPS;
    for (size_t kept = 0; step > 0 && kept + counts[step - 1] <= max_nodes; step--)
        kept += counts[step - 1];
    return step;
}

/* Fills in one of `out`'s trees, and returns where each of the old nodes went. */
static uint32_t *cut_tree(struct mt_profile *out, int style, const uint32_t *paths, const float *weights,
                          uint32_t threshold)
{
    const struct mt_node *old = out->nodes[style];
    size_t old_count = out->node_count[style];
    struct mt_node *nodes = mt_huge_pages_for(g_new0(struct mt_node, old_count));
    uint32_t *moved = mt_huge_pages_for(g_new0(uint32_t, old_count));
    uint32_t count = 1;
    g_autofree uint32_t *other_under = mt_huge_pages_for(g_new0(uint32_t, old_count));
    for (size_t i = 1; i < old_count; i++) {
        uint32_t parent = moved[old[i].parent];
        if (nodes[parent].frame == &other_frame) {
            moved[i] = parent;
        } else if (step_of(weights[paths[i]]) >= threshold) {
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
           row->origin[MT_STACKS_RAW] * 131 + g_direct_hash(row->test);
}

static gboolean same_row(gconstpointer first, gconstpointer second)
{
    const struct mt_row *a = first, *b = second;
    return !memcmp(a->node, b->node, sizeof a->node) && a->process == b->process && a->heap == b->heap &&
           a->part == b->part && a->leak_kind == b->leak_kind && a->suppressed == b->suppressed &&
           a->test == b->test && a->sole_metric == b->sole_metric &&
           !memcmp(a->origin, b->origin, sizeof a->origin);
}

/* Returns where each of the old rows went. */
static uint32_t *merge_rows(struct mt_profile *out, uint32_t *const moved_nodes[MT_STACK_STYLE_COUNT])
{
    struct mt_row *rows = mt_huge_pages_for(g_new(struct mt_row, out->row_count));
    uint32_t *moved = g_new(uint32_t, out->row_count), count = 0;
    g_autoptr(GHashTable) known = g_hash_table_new(hash_row, same_row);
    for (size_t i = 0; i < out->row_count; i++) {
        struct mt_row *row = &rows[count];
        *row = out->rows[i];
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++) {
            row->node[style] = moved_nodes[style][row->node[style]];
            row->origin[style] = moved_nodes[style][row->origin[style]];
        }
        struct mt_row *twin = g_hash_table_lookup(known, row);
        moved[i] = twin ? (uint32_t)(twin - rows) : count++;
        if (!twin)
            g_hash_table_add(known, row);
        for (int metric = 0; twin && metric < MT_METRIC_HELD; metric++)
            mt_amount_add(&twin->amounts[metric], &row->amounts[metric]);
    }
    out->rows = rows;
    out->row_count = count;
    return moved;
}

static void merge_cohorts(struct mt_profile *out, const uint32_t *moved_rows)
{
    struct mt_cohorts merged = {0};
    for (size_t i = 0; i < out->cohort_count; i++) {
        struct mt_cohort cohort = out->cohorts[i];
        cohort.row = moved_rows[cohort.row];
        mt_cohorts_add(&merged, &cohort);
    }
    out->cohort_count = 0;
    out->cohorts = merged.list ? g_array_steal(merged.list, &out->cohort_count) : NULL;
    mt_cohorts_clear(&merged);
}

static void merge_buckets(struct mt_profile *out, const uint32_t *moved_rows)
{
    struct mt_bucket *buckets = g_new(struct mt_bucket, out->bucket_count);
    struct mt_pair_map places = {0};
    for (size_t i = 0; i < out->bucket_count; i++) {
        struct mt_bucket bucket = out->buckets[i];
        bucket.row = moved_rows[bucket.row];
        uint32_t key = mt_bucket_key(&bucket), twin = mt_pair_map_get(&places, bucket.row, key);
        if (twin) {
            buckets[twin - 1].count += bucket.count;
        } else {
            buckets[places.count] = bucket;
            mt_pair_map_add(&places, bucket.row, key, (uint32_t)places.count + 1);
        }
    }
    out->buckets = buckets;
    out->bucket_count = places.count;
    mt_pair_map_clear(&places);
}

struct mt_html_sides mt_html_merge(const struct mt_html_sides *whole, size_t max_nodes)
{
    struct paths paths = weigh_paths(whole);
    uint32_t threshold = find_threshold(&paths, whole, max_nodes);
    struct mt_html_sides merged = *whole;
    for (size_t side = 0; side < whole->count; side++) {
        struct mt_profile *out = g_memdup2(whole->profiles[side], sizeof *out);
        uint32_t *moved_nodes[MT_STACK_STYLE_COUNT];
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            moved_nodes[style] = cut_tree(out, style, paths.of_nodes[side][style], paths.weights, threshold);
        g_autofree uint32_t *moved_rows = merge_rows(out, moved_nodes);
        merge_cohorts(out, moved_rows);
        merge_buckets(out, moved_rows);
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++) {
            g_free(moved_nodes[style]);
            g_free(paths.of_nodes[side][style]);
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
