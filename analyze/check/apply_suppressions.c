/* apply_suppressions.c: takes out the leaks that are suppressed, and the blocks that they hold. */
#include "check/result_private.h"

#include "check/process_suppressions.h"

static uint8_t *hiding_of_rows(struct mt_check_result *result, const struct mt_check_config *config,
                               const struct mt_image *const *images)
{
    const struct mt_profile *profile = result->unfolded;
    for (size_t i = 0; i < profile->process_count; i++)
        g_ptr_array_add(result->unloaded, mt_definition_table_unloaded(&images[i]->definitions));
    struct mt_process_suppressions *suppressions = mt_process_suppressions_new(result, config, images);
    uint8_t *hidings = g_new0(uint8_t, profile->row_count);
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        if (row->leak_kind == MT_LEAK_NONE || !result->judged[row->process])
            continue;
        g_auto(mt_leak_stack) stack = mt_leak_stack_of(profile, row, MT_STACKS_RAW);
        stack.unloaded = result->unloaded->pdata[row->process];
        enum mt_hiding hiding = mt_process_suppressions_apply(suppressions, row->process, &stack);
        hidings[i] = mt_match_built_in(&stack) ? MT_HIDDEN_WITH_HELD : hiding;
    }
    mt_process_suppressions_finish(suppressions);
    return hidings;
}

static void hide_held_blocks(const struct mt_profile *profile, uint8_t *hidings)
{
    /* A list of holds for each block, linked through 1 + their indexes. */
    g_autofree uint32_t *first = g_new0(uint32_t, profile->leaked_block_count);
    g_autofree uint32_t *next = g_new(uint32_t, profile->hold_count);
    for (uint32_t i = 0; i < profile->hold_count; i++) {
        next[i] = first[profile->holds[i].holder];
        first[profile->holds[i].holder] = i + 1;
    }
    g_autofree uint32_t *pending = g_new(uint32_t, profile->leaked_block_count);
    size_t count = 0;
    for (uint32_t i = 0; i < profile->leaked_block_count; i++)
        if (hidings[i] == MT_HIDDEN_WITH_HELD)
            pending[count++] = i;
    while (count > 0) {
        for (uint32_t hold = first[pending[--count]]; hold; hold = next[hold - 1]) {
            uint32_t held = profile->holds[hold - 1].held;
            if (hidings[held] != MT_HIDDEN_WITH_HELD)
                pending[count++] = held;
            hidings[held] = MT_HIDDEN_WITH_HELD;
        }
    }
}

struct mt_amount *mt_check_apply_suppressions(struct mt_check_result *result,
                                              const struct mt_check_config *config,
                                              const struct mt_image *const *images)
{
    const struct mt_profile *profile = result->profile;
    g_autofree uint8_t *row_hidings = hiding_of_rows(result, config, images);
    g_autofree uint8_t *hidings = g_new(uint8_t, profile->leaked_block_count);
    for (size_t i = 0; i < profile->leaked_block_count; i++)
        hidings[i] = row_hidings[result->unfolded->leaked_blocks[i].row];
    hide_held_blocks(profile, hidings);

    struct mt_amount *left = g_new0(struct mt_amount, profile->row_count);
    for (size_t i = 0; i < profile->leaked_block_count; i++) {
        const struct mt_leaked_block *block = &profile->leaked_blocks[i];
        if (!result->judged[profile->rows[block->row].process])
            continue;
        if (hidings[i] == MT_NOT_HIDDEN) {
            left[block->row].bytes += (double)block->bytes;
            left[block->row].blocks++;
            result->reported[block->row] = true;
            result->reported_unfolded[result->unfolded->leaked_blocks[i].row] = true;
            result->leaked_blocks++;
        } else {
            result->suppressed_bytes += (double)block->bytes;
            result->suppressed_blocks++;
            result->suppressed[i] = true;
        }
    }
    return left;
}
