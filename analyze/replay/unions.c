/* unions.c: what a union of heaps takes from its parts. Format 1.0 kept only each part's own peak in
 * condensed or merged history. The union's then lies between the largest of those and their sum. */
#include "replay/replay_private.h"

static struct mt_heap_totals *union_of(const struct mt_ledger *ledger)
{
    return mt_ledger_heap(ledger, ledger->union_index);
}

void mt_union_take_sampling(struct mt_ledger *ledger)
{
    for (guint i = 0; i < ledger->heaps->len; i++) {
        const struct mt_heap_totals *part = mt_ledger_heap(ledger, i);
        if (!part->is_part)
            continue;
        struct mt_heap_totals *whole = union_of(ledger);
        whole->byte_interval = MAX(whole->byte_interval, part->byte_interval);
        whole->object_interval = MAX(whole->object_interval, part->object_interval);
        whole->unseen_cpu_ns = MAX(whole->unseen_cpu_ns, part->unseen_cpu_ns);
        if (part->object_interval > 0)
            whole->largest_bytes = MAX(whole->largest_bytes, mt_heap_totals_largest_bytes(part));
    }
}

const struct mt_heap_totals *mt_union_largest_part(const struct mt_ledger *ledger, double *sum_of_peaks)
{
    const struct mt_heap_totals *largest = NULL;
    *sum_of_peaks = 0;
    for (guint i = 0; i < ledger->heaps->len; i++) {
        const struct mt_heap_totals *part = mt_ledger_heap(ledger, i);
        if (!part->is_part || part->peak_bytes <= 0)
            continue;
        *sum_of_peaks += part->peak_bytes;
        largest = !largest || part->peak_bytes > largest->peak_bytes ? part : largest;
    }
    return largest;
}

static void mark_saved(struct mt_ledger *ledger)
{
    for (guint i = 0; i < ledger->accounts->len; i++)
        mt_ledger_union_peak(ledger, i)->peak_allocation = union_of(ledger)->peak_allocation;
}

/* The higher of the two moments that are known: the largest part's peak, and the checkpoint's end. */
static void bound_peak(struct mt_replay *replay)
{
    struct mt_ledger *ledger = &replay->ledger;
    struct mt_heap_totals *whole = union_of(ledger);
    whole->peak_bytes = 0;
    for (guint i = 0; i < ledger->accounts->len; i++)
        whole->peak_bytes += mt_ledger_union_peak(ledger, i)->amount.bytes;
    if (whole->bytes >= whole->peak_bytes + 0.5) {
        whole->peak_bytes = whole->bytes;
        whole->peak_allocation = replay->image->checkpoint.head.allocations;
        whole->peak_ns = replay->image->checkpoint.head.time_ns;
        for (guint i = 0; i < ledger->accounts->len; i++)
            mt_ledger_union_peak(ledger, i)->amount = mt_ledger_account(ledger, i)->current;
    }
    double most_bytes;
    mt_union_largest_part(ledger, &most_bytes);
    whole->most_old_peak_bytes = most_bytes >= whole->peak_bytes + 0.5 ? most_bytes : 0;
}

void mt_union_take_checkpoint(struct mt_replay *replay, bool knows_peak)
{
    struct mt_ledger *ledger = &replay->ledger;
    union_of(ledger)->bytes = 0;
    for (guint i = 0; i < ledger->heaps->len; i++)
        union_of(ledger)->bytes += mt_ledger_heap(ledger, i)->is_part ? mt_ledger_heap(ledger, i)->bytes : 0;
    if (!knows_peak)
        bound_peak(replay);
    mark_saved(ledger);
}

void mt_union_take_group(struct mt_ledger *ledger, bool knows_peak)
{
    mark_saved(ledger);
    if (knows_peak)
        return;
    double peaks[MT_FIRST_NAME] = {0}, sum = 0, largest = 0;
    for (guint i = 0; i < ledger->accounts->len; i++) {
        const struct mt_account *account = mt_ledger_account(ledger, i);
        const struct mt_heap_totals *part = mt_ledger_heap(ledger, account->heap_index);
        if (!part->is_part)
            continue;
        mt_ledger_union_peak(ledger, i)->amount = account->at_peak;
        peaks[part->number] += account->at_peak.bytes;
        sum += account->at_peak.bytes;
        largest = MAX(largest, peaks[part->number]);
    }
    union_of(ledger)->peak_doubt_bytes = sum - largest;
}
