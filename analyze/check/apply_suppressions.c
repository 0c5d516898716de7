/* apply_suppressions.c: takes out the leaks that are suppressed. A LeakSanitizer suppression also hides the
 * blocks that a suppressed block points to. */
#include "check/result_private.h"

#include "check/match.h"

enum hiding { NOT_HIDDEN, HIDDEN_ALONE, HIDDEN_WITH_HELD };

/* Tries them all, so that one counts as unused only if it matches nothing. */
static enum hiding hiding_by(GPtrArray *suppressions, const struct mt_leak_stack *stack)
{
    enum hiding hiding = NOT_HIDDEN;
    for (guint i = 0; i < suppressions->len; i++) {
        struct mt_suppression *suppression = suppressions->pdata[i];
        enum hiding its = suppression->dialect == MT_DIALECT_LSAN ? HIDDEN_WITH_HELD : HIDDEN_ALONE;
        if ((its > hiding || !suppression->used) && mt_match_suppression(suppression, stack)) {
            suppression->used = true;
            hiding = MAX(hiding, its);
        }
    }
    return hiding;
}

static GPtrArray *defaults_of(struct mt_check_result *result, const struct mt_process *process,
                              const struct mt_image *image)
{
    GPtrArray *defaults = mt_suppressions_new();
    struct mt_error err;
    if (image->default_suppressions && mt_suppressions_parse(defaults, image->default_suppressions->str,
                                                             "__lsan_default_suppressions()", &err) < 0)
        mt_check_result_add_doubt(result, process->name, "%s", err.message);
    return defaults;
}

static uint8_t *hiding_of_rows(struct mt_check_result *result, const struct mt_check_config *config,
                               const struct mt_image *const *images)
{
    const struct mt_profile *profile = result->profile;
    g_autoptr(GPtrArray) defaults = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < profile->process_count; i++)
        g_ptr_array_add(defaults, result->judged[i] ? defaults_of(result, &profile->processes[i], images[i])
                                                    : mt_suppressions_new());
    uint8_t *hidings = g_new0(uint8_t, profile->row_count);
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        if (row->leak_kind == MT_LEAK_NONE || !result->judged[row->process])
            continue;
        g_auto(mt_leak_stack) stack = mt_leak_stack_of(profile, row, MT_STACKS_RAW);
        enum hiding given = hiding_by(config->suppressions, &stack);
        enum hiding own =
            mt_match_built_in(&stack) ? HIDDEN_WITH_HELD : hiding_by(defaults->pdata[row->process], &stack);
        hidings[i] = MAX(given, own);
    }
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
        if (hidings[i] == HIDDEN_WITH_HELD)
            pending[count++] = i;
    while (count > 0) {
        for (uint32_t hold = first[pending[--count]]; hold; hold = next[hold - 1]) {
            uint32_t held = profile->holds[hold - 1].held;
            if (hidings[held] != HIDDEN_WITH_HELD)
                pending[count++] = held;
            hidings[held] = HIDDEN_WITH_HELD;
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
        hidings[i] = row_hidings[profile->leaked_blocks[i].row];
    hide_held_blocks(profile, hidings);

    struct mt_amount *left = g_new0(struct mt_amount, profile->row_count);
    for (size_t i = 0; i < profile->leaked_block_count; i++) {
        const struct mt_leaked_block *block = &profile->leaked_blocks[i];
        if (!result->judged[profile->rows[block->row].process])
            continue;
        if (hidings[i] == NOT_HIDDEN) {
            left[block->row].bytes += (double)block->bytes;
            left[block->row].blocks++;
            result->reported[block->row] = true;
            result->leaked_blocks++;
        } else {
            result->suppressed_bytes += (double)block->bytes;
            result->suppressed_blocks++;
        }
    }
    return left;
}
