/* html_columns.c: the bulk of the page's data, as columns that deflate well and decode in one pass.
 * page/columns.js describes the layout and each column. Only nodes that some row reaches are written. */
#include "base/map.h"
#include "base/text.h"
#include "report/html/html.h"

#include "report/wording.h"
#include "symbols/interpreted.h"

#include <math.h>
#include <string.h>

enum { AMOUNT_FIELDS = 5, COUNTED_FIELDS = 2, BUCKETS_PER_KIND = 65 };

struct column {
    GString *data;
    uint32_t count;
    int64_t previous;
};

/* A column for each field of struct mt_amount. */
struct amount_columns {
    struct column *fields[AMOUNT_FIELDS];
};

struct column_encoder {
    const struct mt_html_sides *sides;
    bool exact, has_snapshot;
    GPtrArray *column_names, *columns;
    struct mt_map frame_ids; /* of pointers; ids start at 1 */
    GPtrArray *frames;
};

static struct column *add_column(struct column_encoder *encoder, const char *group, const char *name)
{
    struct column *column = g_new0(struct column, 1);
    column->data = g_string_new(NULL);
    g_ptr_array_add(encoder->columns, column);
    g_ptr_array_add(encoder->column_names, g_strconcat(group, ".", name, NULL));
    return column;
}

static void put_varint(GString *data, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(data, (char)(value | 0x80));
    g_string_append_c(data, (char)value);
}

/* Anything that a double holds. Two low bits tell a whole number's sign, or that the double follows. */
static void put(struct column *column, double value)
{
    column->count++;
    if (fabs(value) < 0x1p50 && value == (double)(int64_t)value) {
        put_varint(column->data, (uint64_t)fabs(value) << 2 | (value < 0));
        return;
    }
    put_varint(column->data, 2);
    g_string_append_len(column->data, (const char *)&value, sizeof value);
}

static void put_step(struct column *column, int64_t value)
{
    put(column, (double)(value - column->previous));
    column->previous = value;
}

/* Returns the text's line in the column, counting from 1; 0 for NULL. */
static uint32_t put_text(struct column *column, GHashTable *lines, const char *text, bool printable)
{
    if (!text)
        return 0;
    uint32_t line = GPOINTER_TO_UINT(g_hash_table_lookup(lines, text));
    if (line)
        return line;
    g_autofree char *escaped = printable ? NULL : mt_text_printable(text);
    g_string_append_c(g_string_append(column->data, printable ? text : escaped), '\n');
    g_hash_table_insert(lines, (gpointer)text, GUINT_TO_POINTER(++column->count));
    return column->count;
}

static struct amount_columns add_amount_columns(struct column_encoder *encoder, const char *group)
{
    static const char *const names[AMOUNT_FIELDS] = {"bytes", "blocks", "seen", "variance", "samples"};
    struct amount_columns columns = {0};
    for (int i = 0; i < (encoder->exact ? COUNTED_FIELDS : AMOUNT_FIELDS); i++)
        columns.fields[i] = add_column(encoder, group, names[i]);
    return columns;
}

static void put_amount(const struct amount_columns *columns, const struct mt_amount *amount)
{
    double fields[] = {amount->bytes, amount->blocks, amount->seen_bytes, amount->variance, amount->samples};
    for (int i = 0; i < AMOUNT_FIELDS && columns->fields[i]; i++)
        put(columns->fields[i], fields[i]);
}

static uint32_t frame_id(struct column_encoder *encoder, const struct mt_frame *frame)
{
    uint64_t *id = mt_map_claim(&encoder->frame_ids, (uintptr_t)frame);
    if (!*id) {
        g_ptr_array_add(encoder->frames, (gpointer)frame);
        *id = encoder->frames->len;
    }
    return (uint32_t)*id;
}

/* Numbers the nodes that rows reach in depth-first order, from 1. `order` is the inverse of `place`. */
struct node_order {
    uint32_t *place, *order;
    uint32_t count;
};

static struct node_order walk_tree(const struct mt_profile *profile, int style)
{
    const struct mt_node *nodes = profile->nodes[style];
    size_t count = MAX(profile->node_count[style], 1);
    g_autofree uint32_t *size = g_new0(uint32_t, count), *next_child = g_new(uint32_t, count);
    for (size_t i = 0; i < profile->row_count; i++)
        size[profile->rows[i].node[style]] = size[profile->rows[i].origin[style]] = 1;
    size[0] = 1;
    for (size_t i = count - 1; i > 0; i--)
        if (size[i])
            size[nodes[i].parent] = MAX(size[nodes[i].parent], 1) + size[i];

    struct node_order walk = {g_new0(uint32_t, count), g_new0(uint32_t, size[0]), size[0]};
    next_child[0] = 1;
    for (uint32_t i = 1; i < count; i++) {
        if (!size[i])
            continue;
        walk.place[i] = next_child[nodes[i].parent];
        walk.order[walk.place[i]] = i;
        next_child[nodes[i].parent] += size[i];
        next_child[i] = walk.place[i] + 1;
    }
    return walk;
}

struct tree_columns {
    struct column *climb, *frame, *row_node, *row_origin;
    GArray *last_callee; /* by frame id: a function mostly calls what it called last time */
    uint32_t depth;      /* of the last node written */
};

static void put_nodes(struct column_encoder *encoder, struct tree_columns *tree, const struct mt_node *nodes,
                      const struct node_order *walk)
{
    g_autofree uint32_t *depth = g_new0(uint32_t, walk->count), *frame = g_new0(uint32_t, walk->count);
    for (uint32_t at = 1; at < walk->count; at++) {
        const struct mt_node *node = &nodes[walk->order[at]];
        uint32_t parent = walk->place[node->parent];
        put(tree->climb, tree->depth - depth[parent]);
        tree->depth = depth[at] = depth[parent] + 1;

        if (tree->last_callee->len <= frame[parent])
            g_array_set_size(tree->last_callee, frame[parent] + 1);
        uint32_t *last = &g_array_index(tree->last_callee, uint32_t, frame[parent]);
        bool again = *last && encoder->frames->pdata[*last - 1] == node->frame;
        frame[at] = *last = again ? *last : frame_id(encoder, node->frame);
        put(tree->frame, again ? 0 : frame[at]);
    }
}

static void put_tree(struct column_encoder *encoder, int style, const char *group)
{
    struct tree_columns tree = {.last_callee = g_array_new(FALSE, TRUE, sizeof(uint32_t))};
    tree.climb = add_column(encoder, group, "climb");
    tree.frame = add_column(encoder, group, "frame");
    tree.row_node = add_column(encoder, group, "rowNode");
    tree.row_origin = encoder->has_snapshot ? add_column(encoder, group, "rowOrigin") : NULL;
    for (size_t side = 0; side < encoder->sides->count; side++) {
        const struct mt_profile *profile = encoder->sides->profiles[side];
        struct node_order walk = walk_tree(profile, style);
        uint32_t written = tree.frame->count;
        put_nodes(encoder, &tree, profile->nodes[style], &walk);
        for (size_t i = 0; i < profile->row_count; i++) {
            uint32_t place = walk.place[profile->rows[i].node[style]];
            put_step(tree.row_node, place ? written + place : 0);
            uint32_t origin = walk.place[profile->rows[i].origin[style]];
            if (tree.row_origin)
                put_step(tree.row_origin, origin ? written + origin : 0);
        }
        g_free(walk.place);
        g_free(walk.order);
    }
    g_array_unref(tree.last_callee);
}

/* A language stands in for the module, which gives its frames their colour. palette.js knows these names. */
static const char *module_of(const struct mt_frame *frame)
{
    static const char *const languages[MT_LANGUAGE_COUNT] = {NULL, "Python", "Ruby", "Generated code"};
    if (mt_frame_is_interpreted(frame) && !mt_frame_is_users_own(frame))
        return frame->language == MT_LANGUAGE_PYTHON ? "Python libraries" : "Ruby libraries";
    return frame->language || !frame->module ? languages[frame->language] : frame->module->name;
}

static void put_frames(struct column_encoder *encoder)
{
    struct column *names = add_column(encoder, "text", "names"), *name = add_column(encoder, "frame", "name");
    struct column *paths = add_column(encoder, "text", "paths"), *file = add_column(encoder, "frame", "file");
    struct column *module = add_column(encoder, "frame", "module");
    struct column *line = add_column(encoder, "frame", "line");
    struct column *inlined = add_column(encoder, "frame", "inlined");
    struct column *stripped = add_column(encoder, "frame", "stripped");
    struct column *is_class = add_column(encoder, "frame", "isClass");
    g_autoptr(GHashTable) name_lines = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) path_lines = g_hash_table_new(g_str_hash, g_str_equal);
    struct mt_labels *labels = encoder->sides->labels;
    for (guint i = 0; i < encoder->frames->len; i++) {
        const struct mt_frame *frame = encoder->frames->pdata[i];
        const struct mt_label *label = mt_labels_get(labels, mt_labels_id(labels, frame));
        put_step(name, put_text(names, name_lines, label->text, true));
        put(file, put_text(paths, path_lines, frame->file, false));
        put(module, put_text(paths, path_lines, module_of(frame), false));
        put(line, frame->line);
        put(inlined, frame->inlined);
        put(is_class, mt_frame_is_class(frame));
        put(stripped, !frame->function && frame->module && frame->module->state == MT_MODULE_STRIPPED);
    }
}

/* As `memtrace check` names it: a block outside any test goes by its process's title. */
static const char *test_of(const struct mt_profile *profile, const struct mt_row *row)
{
    const struct mt_process *process = &profile->processes[row->process];
    bool is_titled = process->title && !g_str_equal(process->title, process->name);
    return is_titled && (!row->test || g_str_equal(row->test, process->name)) ? process->title : row->test;
}

static void put_rows(struct column_encoder *encoder)
{
    struct column *side_of = add_column(encoder, "row", "side"), *heap = add_column(encoder, "row", "heap");
    struct column *process = add_column(encoder, "row", "process");
    struct column *leak = add_column(encoder, "row", "leak");
    struct column *mapped = add_column(encoder, "row", "mapped");
    struct column *suppressed = add_column(encoder, "row", "suppressed");
    struct column *tests = add_column(encoder, "text", "tests"), *test = add_column(encoder, "row", "test");
    struct amount_columns amounts[MT_METRIC_COUNT];
    int metric_count = encoder->has_snapshot ? MT_METRIC_COUNT : MT_METRIC_HELD;
    for (int metric = 0; metric < metric_count; metric++)
        amounts[metric] = add_amount_columns(encoder, mt_metric_names[metric]);
    g_autoptr(GHashTable) test_lines = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t side = 0; side < encoder->sides->count; side++) {
        const struct mt_profile *profile = encoder->sides->profiles[side];
        for (size_t i = 0; i < profile->row_count; i++) {
            const struct mt_row *row = &profile->rows[i];
            put(side_of, (double)side);
            put(heap, row->heap);
            put(process, row->process);
            put(leak, row->leak_kind);
            put(mapped, row->part == MT_HEAP_MMAP);
            put(suppressed, row->suppressed);
            put(test, put_text(tests, test_lines, test_of(profile, row), false));
            for (int metric = 0; metric < metric_count; metric++)
                put_amount(&amounts[metric], mt_row_amount(row, metric));
        }
    }
}

static void put_cohorts(struct column_encoder *encoder, const struct mt_profile *profile)
{
    struct column *row = add_column(encoder, "cohort", "row"), *born = add_column(encoder, "cohort", "born");
    struct column *from = add_column(encoder, "cohort", "from");
    struct column *died = add_column(encoder, "cohort", "died");
    struct amount_columns amount = add_amount_columns(encoder, "cohort");
    for (size_t i = 0; i < profile->cohort_count; i++) {
        const struct mt_cohort *cohort = &profile->cohorts[i];
        put_step(row, cohort->row);
        put(born, cohort->born);
        put(from, cohort->from);
        put(died, cohort->died);
        put_amount(&amount, &cohort->amount);
    }
}

static void put_buckets(struct column_encoder *encoder, const struct mt_profile *profile)
{
    struct column *row = add_column(encoder, "bucket", "row"), *slot = add_column(encoder, "bucket", "slot");
    struct column *count = add_column(encoder, "bucket", "count");
    for (size_t i = 0; i < profile->bucket_count; i++) {
        const struct mt_bucket *bucket = &profile->buckets[i];
        put_step(row, bucket->row);
        put(slot, bucket->kind * BUCKETS_PER_KIND + bucket->bucket);
        put(count, bucket->count);
    }
}

/* Joins the columns and frees them. */
static GByteArray *join_columns(struct column_encoder *encoder)
{
    GByteArray *out = g_byte_array_new();
    for (guint i = 0; i < encoder->columns->len; i++) {
        struct column *column = encoder->columns->pdata[i];
        g_autofree char *heading = g_strdup_printf("%s %u %zu\n", (char *)encoder->column_names->pdata[i],
                                                   column->count, column->data->len);
        g_byte_array_append(out, (const guint8 *)heading, (guint)strlen(heading));
        g_byte_array_append(out, (const guint8 *)column->data->str, (guint)column->data->len);
        g_string_free(column->data, TRUE);
    }
    return out;
}

static bool all_exact(const struct mt_html_sides *sides)
{
    for (size_t side = 0; side < sides->count; side++)
        for (size_t heap = 0; heap < sides->profiles[side]->heap_count; heap++)
            if (!sides->profiles[side]->heaps[heap].exact)
                return false;
    return true;
}

GByteArray *mt_html_columns(const struct mt_html_sides *sides)
{
    g_autoptr(GPtrArray) column_names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    struct column_encoder encoder = {
        sides,        all_exact(sides), sides->profiles[0]->snapshot_metrics != 0,
        column_names, columns,          {.low_load = true},
        frames};
    put_tree(&encoder, MT_STACKS_SIMPLIFIED, "simplified");
    put_tree(&encoder, MT_STACKS_RAW, "raw");
    put_frames(&encoder);
    put_rows(&encoder);
    put_cohorts(&encoder, sides->profiles[0]);
    put_buckets(&encoder, sides->profiles[0]);
    mt_map_clear(&encoder.frame_ids);
    return join_columns(&encoder);
}
