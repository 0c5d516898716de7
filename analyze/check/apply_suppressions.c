/* apply_suppressions.c: takes out the leaks that are suppressed. A LeakSanitizer suppression also hides the
 * blocks that a suppressed block points to. */
#include "check/result_private.h"

#include "check/match.h"

enum cover { UNCOVERED, COVERED_ALONE, COVERED_WITH_HELD };

/* Tries them all, so that one counts as unused only if it matches nothing. */
static enum cover cover_by(GPtrArray *suppressions, const struct mt_leak_stack *stack)
{
    enum cover cover = UNCOVERED;
    for (guint i = 0; i < suppressions->len; i++) {
        struct mt_suppression *suppression = suppressions->pdata[i];
        enum cover its = suppression->dialect == MT_DIALECT_LSAN ? COVERED_WITH_HELD : COVERED_ALONE;
        if ((its > cover || !suppression->used) && mt_match_suppression(suppression, stack)) {
            suppression->used = true;
            cover = MAX(cover, its);
        }
    }
    return cover;
}

static GPtrArray *defaults_of(struct mt_judgement *judgement, const struct mt_process *process,
                              const struct mt_image *image)
{
    GPtrArray *defaults = mt_suppressions_new();
    struct mt_error err;
    if (image->default_suppressions && mt_suppressions_parse(defaults, image->default_suppressions->str,
                                                             "__lsan_default_suppressions()", &err) < 0)
        mt_judgement_doubt(judgement, process->name, "%s", err.message);
    return defaults;
}

static uint8_t *cover_rows(struct mt_judgement *judgement, const struct mt_gate *gate,
                           const struct mt_image *const *images)
{
    const struct mt_profile *profile = judgement->profile;
    g_autoptr(GPtrArray) defaults = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < profile->process_count; i++)
        g_ptr_array_add(defaults, judgement->judged[i]
                                      ? defaults_of(judgement, &profile->processes[i], images[i])
                                      : mt_suppressions_new());
    uint8_t *covers = g_new0(uint8_t, profile->row_count);
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct mt_row *row = &profile->rows[i];
        if (row->leak_kind == MT_LEAK_NONE || !judgement->judged[row->process])
            continue;
        g_auto(mt_leak_stack) stack = mt_leak_stack_of(profile, row, MT_STACKS_RAW);
        enum cover given = cover_by(gate->suppressions, &stack);
        enum cover own =
            mt_match_built_in(&stack) ? COVERED_WITH_HELD : cover_by(defaults->pdata[row->process], &stack);
        covers[i] = MAX(given, own);
    }
    return covers;
}

static void spread(const struct mt_profile *profile, uint8_t *covers)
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
        if (covers[i] == COVERED_WITH_HELD)
            pending[count++] = i;
    while (count > 0) {
        for (uint32_t hold = first[pending[--count]]; hold; hold = next[hold - 1]) {
            uint32_t held = profile->holds[hold - 1].held;
            if (covers[held] != COVERED_WITH_HELD)
                pending[count++] = held;
            covers[held] = COVERED_WITH_HELD;
        }
    }
}

struct mt_amount *mt_sparing_apply(struct mt_judgement *judgement, const struct mt_gate *gate,
                                   const struct mt_image *const *images)
{
    const struct mt_profile *profile = judgement->profile;
    g_autofree uint8_t *row_covers = cover_rows(judgement, gate, images);
    g_autofree uint8_t *covers = g_new(uint8_t, profile->leaked_block_count);
    for (size_t i = 0; i < profile->leaked_block_count; i++)
        covers[i] = row_covers[profile->leaked_blocks[i].row];
    spread(profile, covers);

    struct mt_amount *left = g_new0(struct mt_amount, profile->row_count);
    for (size_t i = 0; i < profile->leaked_block_count; i++) {
        const struct mt_leaked_block *block = &profile->leaked_blocks[i];
        if (!judgement->judged[profile->rows[block->row].process])
            continue;
        if (covers[i] == UNCOVERED) {
            left[block->row].bytes += (double)block->bytes;
            left[block->row].blocks++;
            judgement->reported[block->row] = true;
            judgement->leaked_blocks++;
        } else {
            judgement->suppressed_bytes += (double)block->bytes;
            judgement->suppressed_blocks++;
        }
    }
    return left;
}
