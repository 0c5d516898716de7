#include "report/export/delta.h"

static void add_nodes(struct mt_delta *delta, enum mt_stack_style style)
{
    const struct mt_call_tree *tree = delta->tree;
    delta->frames = g_new0(struct mt_frame, mt_labels_count(tree->names) + 1);
    for (uint32_t i = 0; i < mt_labels_count(tree->names); i++)
        delta->frames[i].function = delta->frames[i].label = mt_labels_get(tree->names, i)->label;
    struct mt_node *nodes = g_new0(struct mt_node, tree->count);
    for (uint32_t i = 1; i < tree->count; i++)
        nodes[i] = (struct mt_node){tree->nodes[i].parent, &delta->frames[tree->nodes[i].name]};
    delta->profile.nodes[style] = nodes;
    delta->profile.node_count[style] = tree->count;
}

static void add_rows(struct mt_delta *delta, const struct mt_report *report)
{
    const struct mt_call_tree *tree = delta->tree;
    struct mt_row *rows = g_new0(struct mt_row, tree->selves->len), *row = rows;
    for (uint32_t i = 1; i < tree->count; i++) {
        const struct mt_tally *self = mt_call_tree_self(tree, i);
        if (!mt_tally_shows(self))
            continue;
        row->node[report->stacks] = i;
        row->heap = report->profile->heap;
        mt_row_add(row, report->metric,
                   &(struct mt_amount){.bytes = self->now.bytes - self->base.bytes,
                                       .blocks = self->now.blocks - self->base.blocks});
        row++;
    }
    delta->profile.rows = rows;
    delta->profile.row_count = (size_t)(row - rows);
}

struct mt_delta *mt_delta_new(const struct mt_report *report)
{
    const struct mt_profile *now = report->profile;
    struct mt_delta *delta = g_new0(struct mt_delta, 1);
    delta->tree = mt_call_tree_build(report, MT_BY_FUNCTION);
    delta->profile =
        (struct mt_profile){.name = now->name,
                            .start_unix_ns = now->start_unix_ns,
                            .duration_ns = now->duration_ns,
                            .at_ns = now->at_ns,
                            .processes = now->process_count ? now->processes : report->base->processes,
                            .process_count = now->process_count || report->base->process_count,
                            .heaps = now->heaps,
                            .heap_count = now->heap_count,
                            .heap = now->heap};
    add_nodes(delta, report->stacks);
    add_rows(delta, report);
    return delta;
}

void mt_delta_free(struct mt_delta *delta)
{
    g_free((void *)delta->profile.nodes[delta->tree->report->stacks]);
    g_free((void *)delta->profile.rows);
    g_free(delta->frames);
    mt_call_tree_free(delta->tree);
    g_free(delta);
}
