/* tally.h: one figure of a report, beside the same figure of its base. */
#pragma once

#include "report/report.h"

struct mt_tally {
    struct mt_amount now, base; /* base is zero without --base */
};

static inline void mt_tally_add(struct mt_tally *sum, const struct mt_tally *part)
{
    mt_amount_add(&sum->now, &part->now);
    mt_amount_add(&sum->base, &part->base);
}

void mt_tally_subtract(struct mt_tally *sum, const struct mt_tally *part);

static inline bool mt_amount_is_empty(const struct mt_amount *amount)
{
    return amount->bytes == 0 && amount->blocks == 0;
}

/* What the report ranks by: bytes, or blocks with --count. */
static inline double mt_tally_weight(const struct mt_report *report, const struct mt_amount *amount)
{
    return report->by_count ? amount->blocks : amount->bytes;
}

/* The weight, less the base's. */
double mt_tally_value(const struct mt_report *report, const struct mt_tally *tally);

/* For sorting: negative if `a` is the larger, or the larger change. */
int mt_tally_compare(const struct mt_report *report, const struct mt_tally *a, const struct mt_tally *b);

/* Is there anything to show: a block, or with a base a change? */
bool mt_tally_shows(const struct mt_tally *tally);

/* The 95% interval of the bytes, or of their change. */
void mt_tally_interval(const struct mt_report *report, const struct mt_tally *tally, double *low,
                       double *high);

/* Does it rest on so few samples that only a range should be shown? */
bool mt_tally_is_rough(const struct mt_report *report, const struct mt_tally *tally);

/* Could sampling alone explain the change? */
bool mt_tally_is_noise(const struct mt_report *report, const struct mt_tally *tally);

/* A row's amount; NULL if it is empty or in another heap than the one asked about. */
const struct mt_amount *mt_tally_row(const struct mt_profile *profile, size_t row, enum mt_metric metric);

struct mt_tally mt_tally_total(const struct mt_report *report);
bool mt_tally_is_exact(const struct mt_report *report);

/* Rounds a series so that it adds up to its rounded sum. Whole numbers pass unchanged. `*carry` starts
 * at 0. */
int64_t mt_tally_round(double value, double *carry);
