/* union_rows.c: gives a union of heaps its rows, so that a report can treat it as any other heap. They are
 * its parts' rows with another peak: the same rows, or copies if the query wants the parts too. */
#include "model/profile_builder.h"

static struct mt_row *row_at(const struct mt_profile_builder *builder, guint index)
{
    return &g_array_index(builder->rows, struct mt_row, index);
}

static struct mt_process *process_at(const struct mt_profile_builder *builder, guint index)
{
    return &g_array_index(builder->processes, struct mt_process, index);
}

bool mt_profile_builder_has_parts(const struct mt_profile_builder *builder, unsigned whole)
{
    unsigned parts = 0;
    for (guint i = 0; i < builder->processes->len; i++) {
        const struct mt_process *process = process_at(builder, i);
        for (const struct mt_heap *own = process->heaps; own < process->heaps + process->heap_count; own++)
            parts |= mt_heap_is_part(own->number, whole) ? 1U << own->number : 0;
    }
    return parts & (parts - 1);
}

void mt_profile_builder_drop_union(struct mt_profile_builder *builder)
{
    for (guint i = 0; i < builder->processes->len; i++)
        process_at(builder, i)->heap_count--;
}

/* `copies` has, by row, the index of its copy or 0. */
static void copy_details(struct mt_profile_builder *builder, const uint32_t *copies)
{
    for (guint i = 0, count = builder->buckets->len; i < count; i++) {
        struct mt_bucket bucket = g_array_index(builder->buckets, struct mt_bucket, i);
        bucket.row = copies[bucket.row];
        if (bucket.row)
            g_array_append_val(builder->buckets, bucket);
    }
    for (guint i = 0, count = builder->cohorts->len; i < count; i++) {
        struct mt_cohort cohort = g_array_index(builder->cohorts, struct mt_cohort, i);
        cohort.row = copies[cohort.row];
        if (cohort.row)
            g_array_append_val(builder->cohorts, cohort);
    }
}

static void add_totals(struct mt_profile_builder *builder, uint32_t index)
{
    struct mt_heap *whole = mt_heaps_at(&builder->heaps, index);
    for (guint i = 0; i < builder->processes->len; i++)
        mt_profile_builder_add_own_heap(builder, index,
                                        mt_process_heap(process_at(builder, i), whole->number));
    static const enum mt_metric unreplayed[] = {MT_METRIC_LEAKED, MT_METRIC_HELD, MT_METRIC_PINNED};
    for (guint i = 0; i < builder->heaps.list->len; i++) {
        const struct mt_heap *part = mt_heaps_at(&builder->heaps, i);
        for (size_t k = 0; k < G_N_ELEMENTS(unreplayed) && mt_heap_is_part(part->number, whole->number); k++)
            mt_amount_add(&whole->totals[unreplayed[k]], &part->totals[unreplayed[k]]);
    }
}

void mt_profile_builder_add_union(struct mt_profile_builder *builder, const char *name, bool keeps_parts)
{
    uint32_t index = mt_heaps_index(&builder->heaps, name);
    add_totals(builder, index);
    guint count = builder->rows->len;
    g_array_set_size(builder->union_peaks, count);
    g_autofree uint32_t *copies = g_new0(uint32_t, count + 1);
    for (guint i = 0; i < count; i++) {
        struct mt_row row = *row_at(builder, i);
        row.part = (uint8_t)mt_heaps_at(&builder->heaps, row.heap)->number;
        if (!mt_heap_is_part(row.part, mt_heaps_at(&builder->heaps, index)->number))
            continue;
        row.heap = index;
        row.amounts[MT_METRIC_PEAK] = g_array_index(builder->union_peaks, struct mt_amount, i);
        if (keeps_parts)
            copies[i] = g_array_append_val(builder->rows, row)->len - 1;
        else
            *row_at(builder, i) = row;
    }
    if (keeps_parts)
        copy_details(builder, copies);
}
