#include "replay/scan_results.h"

static void forget(struct mt_findings *findings)
{
    g_clear_pointer(&findings->verdicts, g_array_unref);
    g_clear_pointer(&findings->holds, g_array_unref);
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

static void take_scan(struct mt_verdicts *verdicts, struct mt_cursor *fields)
{
    uint64_t occasion = mt_take_number(fields);
    struct mt_scan scan = {.is_last = occasion == MT_SCAN_AT_EXIT || occasion == MT_SCAN_FINAL};
    scan.flags = (unsigned)mt_take_number(fields);
    scan.failure = mt_take_number(fields);
    scan.reachable_bytes = mt_take_number(fields);
    scan.reachable_blocks = mt_take_number(fields);
    if (mt_take_number(fields) != length_of(verdicts->under_way.verdicts) && !scan.failure)
        scan.failure = MT_SCAN_NO_ROOM;
    if (scan.failure || fields->overrun) {
        verdicts->scan.failure = scan.failure;
        forget(&verdicts->under_way);
        return;
    }
    scan.has_verdicts = true;
    verdicts->scan = scan;
    forget(&verdicts->whole);
    verdicts->whole = verdicts->under_way;
    verdicts->under_way = (struct mt_findings){0};
}

bool mt_verdicts_take(struct mt_verdicts *verdicts, uint8_t kind, struct mt_cursor fields)
{
    if (kind == MT_RECORD_SCAN_BEGIN)
        forget(&verdicts->under_way);
    else if (kind == MT_RECORD_VERDICT)
        take_pair(&verdicts->under_way.verdicts, &fields);
    else if (kind == MT_RECORD_HOLDS)
        take_pair(&verdicts->under_way.holds, &fields);
    else if (kind == MT_RECORD_SCAN)
        take_scan(verdicts, &fields);
    return !fields.overrun;
}

void mt_verdicts_clear(struct mt_verdicts *verdicts)
{
    forget(&verdicts->whole);
    forget(&verdicts->under_way);
}

uint64_t mt_verdicts_memory_bytes(const struct mt_verdicts *verdicts)
{
    const struct mt_findings *whole = &verdicts->whole, *under_way = &verdicts->under_way;
    return sizeof(struct mt_id_pair) * ((uint64_t)length_of(whole->verdicts) + length_of(whole->holds) +
                                        length_of(under_way->verdicts) + length_of(under_way->holds));
}

const char *mt_verdicts_failure(uint64_t failure)
{
    static const char *const reasons[] = {
        [MT_SCAN_NO_MEMORY] = "the tracer could not get memory",
        [MT_SCAN_NO_PROC] = "its threads or mappings could not be listed from /proc",
        [MT_SCAN_NO_ROOM] = "its verdicts are not all in the trace",
    };
    return failure && failure < G_N_ELEMENTS(reasons) ? reasons[failure]
                                                      : "for a reason unknown to this release";
}
