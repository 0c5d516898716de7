/* scan_results.h: the part of a replay that keeps what the last whole leak scan found.
 * Ids are looked up only at the end, since a verdict may be read before its block's allocation. */
#pragma once

#include "common/event.h"
#include "profile/profile.h"

/* A zeroed one is empty. */
struct mt_findings {
    GArray *verdicts; /* struct mt_id_pair: id and enum mt_verdict */
    GArray *holds;    /* struct mt_id_pair */
};

struct mt_id_pair {
    uint64_t first, second;
};

struct mt_verdicts {
    struct mt_scan scan;
    struct mt_findings whole, under_way;
};

/* Takes any long record that the decoder passed over. Returns false if it is a scan's, and malformed. */
bool mt_verdicts_take(struct mt_verdicts *verdicts, uint8_t kind, struct mt_cursor fields);
void mt_verdicts_clear(struct mt_verdicts *verdicts);
uint64_t mt_verdicts_memory_bytes(const struct mt_verdicts *verdicts);

/* Words for an enum mt_scan_failure. */
const char *mt_verdicts_failure(uint64_t failure);
