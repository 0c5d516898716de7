#include "replay/scan_results.h"

static void forget(struct mt_scan_records *records)
{
    g_clear_pointer(&records->verdicts, g_array_unref);
    g_clear_pointer(&records->holds, g_array_unref);
}

static guint length_of(const GArray *pairs)
{
    return pairs ? pairs->len : 0;
}

static void take_pair(GArray **pairs, struct mt_cursor *fields)
{
    struct mt_id_pair pair;
    pair.first = mt_take_number(fields);
    pair.second = mt_take_number(fields);
    if (!*pairs)
        *pairs = g_array_new(FALSE, FALSE, sizeof pair);
    g_array_append_val(*pairs, pair);
}

static void take_scan(struct mt_scan_results *results, struct mt_cursor *fields)
{
    uint64_t occasion = mt_take_number(fields);
    struct mt_scan_summary scan = {.is_last = occasion == MT_SCAN_AT_EXIT || occasion == MT_SCAN_FINAL};
    scan.flags = (unsigned)mt_take_number(fields);
    scan.failure = mt_take_number(fields);
    scan.reachable_bytes = mt_take_number(fields);
    scan.reachable_blocks = mt_take_number(fields);
    if (mt_take_number(fields) != length_of(results->in_progress.verdicts) && !scan.failure)
        scan.failure = MT_SCAN_NO_ROOM;
    if (scan.failure || fields->overrun) {
        results->scan.failure = scan.failure;
        forget(&results->in_progress);
        return;
    }
    scan.has_verdicts = true;
    results->scan = scan;
    forget(&results->completed);
    results->completed = results->in_progress;
    results->in_progress = (struct mt_scan_records){0};
}

bool mt_scan_results_take(struct mt_scan_results *results, uint8_t kind, struct mt_cursor fields)
{
    if (kind == MT_RECORD_SCAN_BEGIN)
        forget(&results->in_progress);
    else if (kind == MT_RECORD_VERDICT)
        take_pair(&results->in_progress.verdicts, &fields);
    else if (kind == MT_RECORD_HOLDS)
        take_pair(&results->in_progress.holds, &fields);
    else if (kind == MT_RECORD_SCAN)
        take_scan(results, &fields);
    return !fields.overrun;
}

void mt_scan_results_clear(struct mt_scan_results *results)
{
    forget(&results->completed);
    forget(&results->in_progress);
}

uint64_t mt_scan_results_memory_bytes(const struct mt_scan_results *results)
{
    const struct mt_scan_records *completed = &results->completed, *in_progress = &results->in_progress;
    return sizeof(struct mt_id_pair) *
           ((uint64_t)length_of(completed->verdicts) + length_of(completed->holds) +
            length_of(in_progress->verdicts) + length_of(in_progress->holds));
}

const char *mt_scan_results_failure(uint64_t failure)
{
    static const char *const reasons[] = {
        [MT_SCAN_NO_MEMORY] = "the tracer could not get memory",
        [MT_SCAN_NO_PROC] = "its threads or mappings could not be listed from /proc",
        [MT_SCAN_NO_ROOM] = "its verdicts are not all in the trace",
    };
    return failure && failure < G_N_ELEMENTS(reasons) ? reasons[failure]
                                                      : "for a reason unknown to this release";
}
