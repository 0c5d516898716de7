/* peak_errors.c: a peak that rests on a handful of samples is too high more often than not, since it is the
 * moment at which they happened to be alive. Such errors do not cancel in a sum over many processes, so
 * they add up as deviations, not as variances. */
#include "model/profile_builder.h"

#include <math.h>

enum { HANDFUL = 10 };

/* The sum of the deviations of a process's peak, or of a group's peaks; 0 if many samples agree. */
static double rough_deviation(const struct mt_process *process, const struct mt_amount *peak)
{
    double count = MAX(MIN((double)process->merged.images, peak->samples), 1);
    bool is_rough = peak->variance > 0 && peak->bytes * peak->bytes < HANDFUL * count * peak->variance;
    return is_rough ? sqrt(count * peak->variance) : 0;
}

static struct mt_amount *malloc_peak(const struct mt_profile_builder *builder, guint index)
{
    const struct mt_process *process = &g_array_index(builder->processes, struct mt_process, index);
    for (size_t i = 0; i < process->heap_count; i++)
        if (process->heaps[i].name == mt_heaps_at(&builder->heaps, 0)->name)
            return (struct mt_amount *)&process->heaps[i].totals[MT_METRIC_PEAK];
    return NULL;
}

void mt_profile_builder_widen_peaks(struct mt_profile_builder *builder)
{
    guint count = builder->processes->len;
    g_autofree double *factors = g_new0(double, count + 1);
    double sum = 0;
    for (guint i = 0; i < count; i++) {
        const struct mt_amount *peak = malloc_peak(builder, i);
        factors[i] =
            peak ? rough_deviation(&g_array_index(builder->processes, struct mt_process, i), peak) : 0;
        sum += factors[i];
    }
    for (guint i = 0; i < count; i++) {
        if (factors[i] == 0)
            continue;
        double own_variance = malloc_peak(builder, i)->variance, variance = sum * factors[i];
        mt_heaps_at(&builder->heaps, 0)->totals[MT_METRIC_PEAK].variance += variance - own_variance;
        factors[i] = variance / own_variance;
    }
    for (guint i = 0; i < builder->rows->len; i++) {
        struct mt_row *row = &g_array_index(builder->rows, struct mt_row, i);
        if (row->heap == 0 && factors[row->process] > 0)
            row->amounts[MT_METRIC_PEAK].variance *= factors[row->process];
    }
}
