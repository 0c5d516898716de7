/* peak_errors.c: a peak that rests on a handful of samples is too high more often than not, since it is the
 * moment at which they happened to be alive. Such errors do not cancel in a sum over many processes, so
 * they add up as deviations, not as variances. */
#include "model/profile_builder.h"

#include <math.h>

enum { HANDFUL = 10 };

/* The sum of the deviations of a process's peak, or of a group's peaks; 0 if many samples agree. */
static double rough_deviation(const struct mt_process *process, const struct mt_heap *own)
{
    /* Mappings are exact, and would make a handful of samples look like many. */
    struct mt_amount sampled = own->totals[MT_METRIC_PEAK], *peak = &sampled;
    mt_amount_subtract(peak, &own->mapped[MT_METRIC_PEAK]);
    double count = MAX(MIN((double)process->merged.images, peak->samples), 1);
    bool is_rough = peak->variance > 0 && peak->bytes * peak->bytes < HANDFUL * count * peak->variance;
    return is_rough ? sqrt(count * peak->variance) : 0;
}

static void widen(struct mt_profile_builder *builder, uint32_t heap_index)
{
    struct mt_heap *heap = mt_heaps_at(&builder->heaps, heap_index);
    guint count = builder->processes->len;
    g_autofree double *factors = g_new0(double, count + 1);
    double sum = 0;
    for (guint i = 0; i < count; i++) {
        const struct mt_process *process = &g_array_index(builder->processes, struct mt_process, i);
        const struct mt_heap *own = mt_process_heap(process, heap->number);
        factors[i] = own ? rough_deviation(process, own) : 0;
        sum += factors[i];
    }
    for (guint i = 0; i < count; i++) {
        if (factors[i] == 0)
            continue;
        const struct mt_heap *own =
            mt_process_heap(&g_array_index(builder->processes, struct mt_process, i), heap->number);
        double own_variance = own->totals[MT_METRIC_PEAK].variance, variance = sum * factors[i];
        heap->totals[MT_METRIC_PEAK].variance += variance - own_variance;
        factors[i] = variance / own_variance;
    }
    for (guint i = 0; i < builder->rows->len; i++) {
        struct mt_row *row = &g_array_index(builder->rows, struct mt_row, i);
        if (row->heap == heap_index && factors[row->process] > 0)
            row->amounts[MT_METRIC_PEAK].variance *= factors[row->process];
    }
}

void mt_profile_builder_widen_peaks(struct mt_profile_builder *builder)
{
    for (guint i = 0; i < builder->heaps.list->len; i++) {
        const struct mt_heap *heap = mt_heaps_at(&builder->heaps, i);
        if (!heap->exact && (mt_heap_is_allocator(heap->number) || mt_heap_is_union(heap->number)))
            widen(builder, i);
    }
}
