#include "common/merged.h"

uint8_t *mt_merged_put_slice(uint8_t *at, const struct mt_merged_slice *slice)
{
    at = mt_put_number(mt_put_number(at, slice->group), slice->slice);
    at = mt_put_numbers(at, slice->mean_bytes, MT_TREND_PYTHON * sizeof(uint64_t));
    at = mt_put_number(at, slice->mean_resident_bytes);
    at = mt_put_numbers(at, slice->ended_peak_bytes, MT_TREND_PYTHON * sizeof(uint64_t));
    for (int heap = MT_TREND_PYTHON; heap < MT_TREND_HEAPS; heap++)
        at = mt_put_number(mt_put_number(at, slice->mean_bytes[heap]), slice->ended_peak_bytes[heap]);
    return at;
}

void mt_merged_take_slice(struct mt_cursor *fields, struct mt_merged_slice *slice)
{
    *slice = (struct mt_merged_slice){0};
    uint64_t *means = slice->mean_bytes, *peaks = slice->ended_peak_bytes;
    slice->group = mt_take_number(fields);
    slice->slice = mt_take_number(fields);
    mt_take_numbers(fields, means, MT_TREND_PYTHON * sizeof(uint64_t));
    slice->mean_resident_bytes = mt_take_number(fields);
    mt_take_numbers(fields, peaks, MT_TREND_PYTHON * sizeof(uint64_t));
    means[MT_TREND_ALL] = means[MT_TREND_MALLOC] + means[MT_TREND_MMAP];
    peaks[MT_TREND_ALL] = peaks[MT_TREND_MALLOC] + peaks[MT_TREND_MMAP];
    for (int heap = MT_TREND_PYTHON; heap < MT_TREND_HEAPS && fields->at < fields->end; heap++) {
        means[heap] = mt_take_number(fields);
        peaks[heap] = mt_take_number(fields);
    }
}
