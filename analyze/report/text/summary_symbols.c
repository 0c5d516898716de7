/* summary_symbols.c: says which stripped modules keep the summary's frames from having names. */
#include "report/summary.h"

enum { BUILD_ID_DIGITS = 8 };

/* From each stripped module to its number of frames with no name. */
static GHashTable *count_unnamed(const struct mt_report *report)
{
    const struct mt_profile *profile = report->profile;
    const struct mt_node *nodes = profile->nodes[report->stacks];
    GHashTable *counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autofree bool *visited = g_new0(bool, profile->node_count[report->stacks] + 1);
    for (size_t row = 0; row < profile->row_count; row++) {
        uint32_t at =
            mt_tally_row(profile, row, report->metric) ? profile->rows[row].node[report->stacks] : 0;
        for (; at && !visited[at]; at = nodes[at].parent) {
            visited[at] = true;
            const struct mt_frame *frame = nodes[at].frame;
            if (frame->function || !frame->module || frame->module->state != MT_MODULE_STRIPPED ||
                !g_hash_table_add(seen, (void *)frame))
                continue;
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, frame->module));
            g_hash_table_insert(counts, (void *)frame->module, GUINT_TO_POINTER(count + 1));
        }
    }
    return counts;
}

void mt_summary_unnamed(struct mt_page *page, const struct mt_report *report)
{
    g_autoptr(GHashTable) counts = count_unnamed(report);
    const struct mt_module *worst = NULL;
    guint most = 0, total = 0;
    for (size_t i = 0; i < report->profile->mapping_count; i++) {
        const struct mt_module *module = report->profile->mappings[i].module;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, module));
        g_hash_table_remove(counts, module);
        total += count;
        worst = count > most ? module : worst;
        most = MAX(most, count);
    }
    if (!worst)
        return;
    mt_page_add(page, "%s %s no name: ", mt_page_count(page, total),
                total == 1 ? "frame has" : "frames have");
    if (most < total)
        mt_page_add(page, "for %s of them, ", mt_page_count(page, most));
    mt_page_add(page, "%s is stripped", mt_page_safe(page, worst->name));
    if (*worst->identity.build_id)
        mt_page_add(page, " (build-id %.*s…)", BUILD_ID_DIGITS, worst->identity.build_id);
    mt_page_add(page, "; install its debug symbols.");
    mt_page_wrap(page);
}
