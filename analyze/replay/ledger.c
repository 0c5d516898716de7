#include "replay/ledger.h"

#include "base/huge_pages.h"
#include "replay/heaps.h"

void mt_ledger_init(struct mt_ledger *ledger, const char *asked, const char *union_name)
{
    *ledger = (struct mt_ledger){
        .heaps = g_array_new(FALSE, FALSE, sizeof(struct mt_heap_totals)),
        .accounts = g_array_new(FALSE, FALSE, sizeof(struct mt_account)),
        .cpu = g_array_new(FALSE, TRUE, sizeof(struct mt_amount)),
        .buckets = g_array_new(FALSE, FALSE, sizeof(struct mt_bucket)),
        .bucket_indexes.others.low_load = true,
        .asked = asked,
    };
    if (!union_name)
        return;
    ledger->union_number = mt_heaps_number(union_name);
    ledger->union_peaks = g_array_new(FALSE, FALSE, sizeof(struct mt_saved_peak));
    ledger->union_index = mt_ledger_heap_index(ledger, union_name);
}

void mt_ledger_clear(struct mt_ledger *ledger)
{
    g_array_unref(ledger->heaps);
    g_array_unref(ledger->accounts);
    g_array_unref(ledger->cpu);
    g_clear_pointer(&ledger->retained, g_array_unref);
    g_clear_pointer(&ledger->union_peaks, g_array_unref);
    g_array_unref(ledger->buckets);
    mt_map_clear(&ledger->heap_indexes);
    mt_pair_map_clear(&ledger->bucket_indexes);
}

static uint32_t add_account(struct mt_ledger *ledger, const struct mt_account *account)
{
    if (ledger->union_peaks)
        mt_huge_pages_append(ledger->union_peaks, &(struct mt_saved_peak){0});
    return mt_huge_pages_append(ledger->accounts, account) - 1;
}

uint32_t mt_ledger_heap_index(struct mt_ledger *ledger, const char *name)
{
    uint64_t *index = mt_map_claim(&ledger->heap_indexes, (uintptr_t)name);
    if (!*index) {
        unsigned number = mt_heaps_number(name);
        struct mt_heap_totals totals = {
            .name = name,
            .number = number,
            .is_capped = mt_heap_is_allocator(number) || mt_heap_is_union(number),
            .is_part = mt_heap_is_part(number, ledger->union_number),
            .is_asked = name == ledger->asked || mt_heap_is_part(number, mt_heaps_number(ledger->asked)),
            .unselected = add_account(ledger, &(struct mt_account){.heap_index = ledger->heaps->len}),
        };
        *index = g_array_append_val(ledger->heaps, totals)->len;
    }
    return (uint32_t)*index - 1;
}

struct mt_heap_totals *mt_ledger_built_in(const struct mt_ledger *ledger, unsigned number)
{
    for (guint i = 0; i < ledger->heaps->len; i++)
        if (mt_ledger_heap(ledger, i)->number == number)
            return mt_ledger_heap(ledger, i);
    return NULL;
}

uint32_t mt_ledger_open_account(struct mt_ledger *ledger, uint32_t heap_index, uint32_t node,
                                const char *scope)
{
    struct mt_account account = {.heap_index = heap_index, .node = node, .selected = true, .scope = scope};
    return add_account(ledger, &account);
}

void mt_ledger_add_cpu(struct mt_ledger *ledger, uint32_t account, const struct mt_amount *amount)
{
    if (account >= ledger->cpu->len)
        g_array_set_size(ledger->cpu, account + 1);
    mt_amount_add(&g_array_index(ledger->cpu, struct mt_amount, account), amount);
}

void mt_ledger_add_to_histogram(struct mt_ledger *ledger, uint32_t account, enum mt_histogram_kind kind,
                                uint64_t value, double weight)
{
    struct mt_bucket bucket = {account, kind, value ? (uint8_t)(64 - __builtin_clzll(value)) : 0, 0};
    uint32_t key = mt_bucket_key(&bucket), index = mt_pair_map_get(&ledger->bucket_indexes, account, key);
    if (!index) {
        index = mt_huge_pages_append(ledger->buckets, &bucket);
        mt_pair_map_add(&ledger->bucket_indexes, account, key, index);
    }
    g_array_index(ledger->buckets, struct mt_bucket, index - 1).count += weight;
}

void mt_ledger_freeze(struct mt_ledger *ledger)
{
    ledger->retained = g_array_sized_new(FALSE, FALSE, sizeof(struct mt_amount), ledger->accounts->len);
    for (guint i = 0; i < ledger->accounts->len; i++)
        g_array_append_val(ledger->retained, mt_ledger_account(ledger, i)->current);
    ledger->frozen_cut = ledger->ceiling.cut;
}

struct mt_amount mt_ledger_current(const struct mt_ledger *ledger, const struct mt_account *account)
{
    bool is_capped = mt_ledger_heap(ledger, account->heap_index)->is_capped;
    return mt_amount_cut(&account->current, is_capped ? ledger->ceiling.cut : 0);
}

static struct mt_amount amount_in(const GArray *amounts, uint32_t index)
{
    return index < amounts->len ? g_array_index(amounts, struct mt_amount, index) : (struct mt_amount){0};
}

void mt_ledger_amounts(const struct mt_ledger *ledger, uint32_t index,
                       struct mt_amount amounts[MT_METRIC_COUNT])
{
    const struct mt_account *account = mt_ledger_account(ledger, index);
    const struct mt_heap_totals *totals = mt_ledger_heap(ledger, account->heap_index);
    bool saved = account->peak_allocation == totals->peak_allocation;
    struct mt_amount retained = ledger->retained ? amount_in(ledger->retained, index) : account->current;
    if (totals->is_capped)
        retained = mt_amount_cut(&retained, ledger->retained ? ledger->frozen_cut : ledger->ceiling.cut);
    struct mt_amount peak = mt_amount_cut(saved ? &account->at_peak : &account->current, totals->peak_cut);
    amounts[MT_METRIC_RETAINED] = mt_amount_cleaned(&retained);
    amounts[MT_METRIC_PEAK] = mt_amount_cleaned(&peak);
    amounts[MT_METRIC_ALLOCATED] = account->allocated;
    amounts[MT_METRIC_TEMPORARY] = account->temporary;
    amounts[MT_METRIC_LEAKED] = amounts[MT_METRIC_HELD] = amounts[MT_METRIC_PINNED] = (struct mt_amount){0};
    amounts[MT_METRIC_CPU] = amount_in(ledger->cpu, index);
}

struct mt_amount mt_ledger_at_union_peak(const struct mt_ledger *ledger, uint32_t index)
{
    const struct mt_heap_totals *whole = mt_ledger_heap(ledger, ledger->union_index);
    const struct mt_saved_peak *saved = mt_ledger_union_peak(ledger, index);
    bool is_saved = saved->peak_allocation == whole->peak_allocation;
    struct mt_amount peak = mt_amount_cut(
        is_saved ? &saved->amount : &mt_ledger_account(ledger, index)->current, whole->peak_cut);
    return mt_amount_cleaned(&peak);
}

uint64_t mt_ledger_memory_bytes(const struct mt_ledger *ledger)
{
    size_t account_bytes =
        sizeof(struct mt_account) + (ledger->union_peaks ? sizeof(struct mt_saved_peak) : 0);
    return ledger->accounts->len * account_bytes + ledger->heaps->len * sizeof(struct mt_heap_totals) +
           ledger->buckets->len * sizeof(struct mt_bucket) +
           mt_pair_map_memory_bytes(&ledger->bucket_indexes);
}
