#include "profile/cohorts.h"

#include "base/huge_pages.h"

unsigned mt_moments_after(const GArray *moments, uint64_t time_ns)
{
    unsigned low = 0, high = moments->len - 1;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (g_array_index(moments, struct mt_moment, middle).time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void mt_cohorts_add(struct mt_cohorts *cohorts, const struct mt_cohort *part)
{
    if (part->from >= part->died)
        return;
    if (!cohorts->list)
        cohorts->list = g_array_new(FALSE, FALSE, sizeof(struct mt_cohort));
    uint32_t span = (uint32_t)part->born << 16 | (uint32_t)part->from << 8 | part->died;
    uint32_t index = mt_pair_map_get(&cohorts->indexes, part->row, span);
    if (index)
        mt_amount_add(&g_array_index(cohorts->list, struct mt_cohort, index - 1).amount, &part->amount);
    else
        mt_pair_map_add(&cohorts->indexes, part->row, span, mt_huge_pages_append(cohorts->list, part));
}

void mt_cohorts_clear(struct mt_cohorts *cohorts)
{
    mt_pair_map_clear(&cohorts->indexes);
    g_clear_pointer(&cohorts->list, g_array_unref);
}
