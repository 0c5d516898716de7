#include "report/tally.h"

#include <math.h>

static void subtract(struct mt_amount *sum, const struct mt_amount *part)
{
    *sum = (struct mt_amount){.bytes = fmax(sum->bytes - part->bytes, 0),
                              .blocks = fmax(sum->blocks - part->blocks, 0),
                              .seen_bytes = fmax(sum->seen_bytes - part->seen_bytes, 0),
                              .variance = fmax(sum->variance - part->variance, 0),
                              .samples = fmax(sum->samples - part->samples, 0)};
}

void mt_tally_subtract(struct mt_tally *sum, const struct mt_tally *part)
{
    subtract(&sum->now, &part->now);
    subtract(&sum->base, &part->base);
}

double mt_tally_value(const struct mt_report *report, const struct mt_tally *tally)
{
    return mt_tally_weight(report, &tally->now) - mt_tally_weight(report, &tally->base);
}

int mt_tally_compare(const struct mt_report *report, const struct mt_tally *a, const struct mt_tally *b)
{
    double first = fabs(mt_tally_value(report, a)), second = fabs(mt_tally_value(report, b));
    return (first < second) - (first > second);
}

bool mt_tally_shows(const struct mt_tally *tally)
{
    return fabs(tally->now.bytes - tally->base.bytes) >= 0.5 ||
           fabs(tally->now.blocks - tally->base.blocks) >= 0.5;
}

static void amount_interval(const struct mt_profile *profile, enum mt_metric metric,
                            const struct mt_amount *amount, double *low, double *high)
{
    struct mt_heap heap = profile->heaps[profile->heap];
    if (metric == MT_METRIC_CPU)
        heap.unseen_bytes = heap.unseen_cpu_ns;
    mt_amount_interval(amount, &heap, low, high);
    if ((metric == MT_METRIC_RETAINED || metric == MT_METRIC_PEAK) && heap.most_bytes >= amount->bytes &&
        heap.most_bytes > 0)
        *high = fmin(*high, heap.most_bytes);
}

void mt_tally_interval(const struct mt_report *report, const struct mt_tally *tally, double *low,
                       double *high)
{
    amount_interval(report->profile, report->metric, &tally->now, low, high);
    if (!report->base)
        return;
    double base_low, base_high, now = tally->now.bytes, base = tally->base.bytes;
    amount_interval(report->base, report->metric, &tally->base, &base_low, &base_high);
    /* The runs are independent, so their margins add in quadrature. Each side keeps its own margin, because
     * the intervals of few samples are lopsided. */
    *low = now - base - hypot(now - *low, base_high - base);
    *high = now - base + hypot(*high - now, base - base_low);
}

bool mt_tally_is_rough(const struct mt_report *report, const struct mt_tally *tally)
{
    static const double handful = 10; /* n equal samples have bytes² / variance of about n */
    return !report->base && tally->now.variance > 0 && !mt_amount_is_all_seen(&tally->now) &&
           tally->now.bytes * tally->now.bytes < handful * tally->now.variance;
}

bool mt_tally_is_noise(const struct mt_report *report, const struct mt_tally *tally)
{
    if (!report->base || mt_tally_is_exact(report))
        return false;
    if (report->by_count) {
        /* Counts carry no variance of their own: this is that of equally weighted samples. */
        const struct mt_amount *sides[] = {&tally->now, &tally->base};
        double variance = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(sides); i++)
            if (sides[i]->samples > 0)
                variance += sides[i]->blocks * fmax(sides[i]->blocks / sides[i]->samples - 1, 0);
        return fabs(mt_tally_value(report, tally)) < 1.96 * sqrt(variance);
    }
    double low, high;
    mt_tally_interval(report, tally, &low, &high);
    return low <= 0 && high >= 0;
}

const struct mt_amount *mt_tally_row(const struct mt_profile *profile, size_t row, enum mt_metric metric)
{
    const struct mt_amount *amount = mt_row_amount(&profile->rows[row], metric);
    return profile->rows[row].heap == profile->heap && !mt_amount_is_empty(amount) ? amount : NULL;
}

static void sum_rows(const struct mt_profile *profile, enum mt_metric metric, struct mt_amount *sum)
{
    if (profile && profile->has_why && metric == MT_METRIC_HELD) {
        *sum = profile->heaps[profile->heap].totals[metric];
        return;
    }
    for (size_t i = 0; profile && i < profile->row_count; i++)
        if (mt_tally_row(profile, i, metric))
            mt_amount_add(sum, mt_row_amount(&profile->rows[i], metric));
}

struct mt_tally mt_tally_total(const struct mt_report *report)
{
    struct mt_tally total = {0};
    sum_rows(report->profile, report->metric, &total.now);
    sum_rows(report->base, report->metric, &total.base);
    return total;
}

bool mt_tally_is_exact(const struct mt_report *report)
{
    const struct mt_profile *now = report->profile, *base = report->base;
    return now->heaps[now->heap].exact && (!base || base->heaps[base->heap].exact);
}

int64_t mt_tally_round(double value, double *carry)
{
    double wanted = value + *carry, whole = value == floor(value) ? value : floor(wanted + 0.5);
    *carry = wanted - whole;
    return (int64_t)fmax(fmin(whole, 0x1p62), -0x1p62);
}
