/* html.c: the interactive report, as one file that needs no network.
 * Text from the traced program reaches the page only inside base64, so none of it can become markup. */
#include "report/html/html.h"

#include "report/derive.h"
#include "report/lead.h"

#include <errno.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    MAX_NODES = 3 * 1000 * 1000, /* what a browser reads in well under a second */
    MAX_BYTES = 7 * 1000 * 1000, /* under 10 MB as base64 */
    FEWEST_NODES = 16,
    COMPRESSION_LEVEL = 2,
};

/* Takes `plain`, and returns it deflated, or NULL. */
static GBytes *deflated(GBytes *plain)
{
    gsize plain_size;
    const Bytef *data = g_bytes_get_data(plain, &plain_size);
    uLongf size = compressBound(plain_size);
    g_autofree Bytef *packed = g_malloc(size);
    int status = compress2(packed, &size, data, plain_size, COMPRESSION_LEVEL);
    g_bytes_unref(plain);
    return status == Z_OK ? g_bytes_new_take(g_steal_pointer(&packed), size) : NULL;
}

static GBytes *pack_facts(const struct mt_report *report)
{
    json_t *facts = mt_html_facts(report);
    char *text = json_dumps(facts, JSON_COMPACT);
    json_decref(facts);
    return text ? deflated(g_bytes_new_with_free_func(text, strlen(text), free, text)) : NULL;
}

static GBytes *pack_columns(const struct mt_html_sides *sides)
{
    return deflated(g_byte_array_free_to_bytes(mt_html_columns(sides)));
}

static size_t count_nodes(const struct mt_html_sides *sides)
{
    size_t count = 0;
    for (size_t side = 0; side < sides->count; side++)
        for (int style = 0; style < MT_STACK_STYLE_COUNT; style++)
            count += sides->profiles[side]->node_count[style];
    return count;
}

static GBytes *pack_merged(const struct mt_html_sides *whole, size_t max_nodes)
{
    if (count_nodes(whole) <= max_nodes)
        return pack_columns(whole);
    struct mt_html_sides merged = mt_html_merge(whole, max_nodes);
    GBytes *packed = pack_columns(&merged);
    mt_html_merge_free(&merged);
    return packed;
}

static GBytes *pack_within(const struct mt_html_sides *whole, size_t max_nodes, size_t max_bytes)
{
    for (size_t nodes = MIN(max_nodes, count_nodes(whole));;) {
        GBytes *packed = pack_merged(whole, nodes);
        if (!packed || g_bytes_get_size(packed) <= max_bytes || nodes <= FEWEST_NODES)
            return packed;
        /* Names and rows shrink more slowly than nodes, so aim below the proportion. */
        nodes = (size_t)(0.7 * (double)nodes * (double)max_bytes / (double)g_bytes_get_size(packed));
        g_bytes_unref(packed);
    }
}

static char *base64(GBytes *bytes)
{
    return g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* How the Content-Security-Policy names the one script and the one style sheet that may run. */
static char *policy_hash(const unsigned char *source)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, source, -1);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

static void write_page(GBytes *facts, GBytes *columns, FILE *out)
{
    g_autofree char *style_hash = policy_hash(mt_html_style), *script_hash = policy_hash(mt_html_script);
    g_autofree char *facts_text = base64(facts), *columns_text = base64(columns);
    /* In the order in which they stand in page.html */
    const struct {
        const char *slot, *text;
    } parts[] = {
        {"@STYLE_HASH@", style_hash},
        {"@SCRIPT_HASH@", script_hash},
        {"@STYLE@", (const char *)mt_html_style},
        {"@FACTS@", facts_text},
        {"@COLUMNS@", columns_text},
        {"@SCRIPT@", (const char *)mt_html_script},
    };
    const char *rest = (const char *)mt_html_page;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *slot = strstr(rest, parts[i].slot);
        g_assert(slot);
        fwrite(rest, 1, (size_t)(slot - rest), out);
        fputs(parts[i].text, out);
        rest = slot + strlen(parts[i].slot);
    }
    fputs(rest, out);
}

/* Sets `*label`, for g_free(), to the whole name of the function that the user means. */
static int find_function(const struct mt_report *report, char **label, struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(report, MT_BY_FUNCTION);
    uint32_t name;
    int rc = mt_derive_find(tree, report->function, &name, err);
    if (rc == 0)
        *label = g_strdup(mt_labels_get(tree->names, name)->label);
    return rc;
}

int mt_html_write_within(const struct mt_report *report, size_t max_nodes, size_t max_bytes, FILE *out,
                         struct mt_error *err)
{
    struct mt_html_sides sides = {
        {report->profile, report->base}, report->base ? 2 : 1, mt_labels_new(report, MT_BY_FUNCTION)};
    g_autoptr(GBytes) facts = pack_facts(report);
    g_autoptr(GBytes) columns = pack_within(&sides, max_nodes, max_bytes);
    mt_labels_free(sides.labels);
    if (!facts || !columns)
        return mt_fail_errno(err, -ENOMEM, "cannot pack the page's data");
    write_page(facts, columns, out);
    return 0;
}

int mt_write_html(const struct mt_report *report, FILE *out, struct mt_error *err)
{
    g_autofree char *function = NULL;
    int rc = report->function ? find_function(report, &function, err) : 0;
    struct mt_report resolved = *report;
    resolved.function = function;
    resolved.metric = function ? report->metric : mt_lead_metric(report);
    return rc < 0 ? rc : mt_html_write_within(&resolved, MAX_NODES, MAX_BYTES, out, err);
}

void mt_ask_html(const struct mt_report *report, struct mt_query *query)
{
    query->metrics = query->inner_functions = 0;
    query->all_heaps = query->offers_all = query->histograms = true;
    query->moments = MT_HTML_MOMENTS;
    /* A function's callers are wanted in full. */
    query->most_stacks = report->function ? 0 : MT_HTML_MOST_STACKS;
}
