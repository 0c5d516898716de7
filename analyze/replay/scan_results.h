/* scan_results.h: the part of a replay that keeps what the last complete leak scan found.
 * Ids are looked up only at the end, since a verdict may be read before its block's allocation. */
#pragma once

#include "common/event.h"
#include "profile/profile.h"

/* A zeroed one is empty. */
struct mt_scan_records {
    GArray *verdicts; /* struct mt_id_pair: id and enum mt_verdict */
    GArray *holds;    /* struct mt_id_pair */
};

struct mt_id_pair {
    uint64_t first, second;
};

struct mt_scan_results {
    struct mt_scan_summary scan;
    struct mt_scan_records completed, in_progress;
};

/* Takes any long record that the decoder passed over. Returns false if it is a scan's, and malformed. */
bool mt_scan_results_take(struct mt_scan_results *results, uint8_t kind, struct mt_cursor fields);
void mt_scan_results_clear(struct mt_scan_results *results);
uint64_t mt_scan_results_memory_bytes(const struct mt_scan_results *results);

/* Describes an enum mt_scan_failure. */
const char *mt_scan_results_failure(uint64_t failure);
