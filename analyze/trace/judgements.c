#include "trace/judgements.h"

#include "trace/definition_table.h"

static void free_judgement(void *pointer)
{
    struct mt_judgement *judgement = pointer;
    mt_map_clear(&judgement->suppressed);
    g_free(judgement);
}

GHashTable *mt_judgements_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, free_judgement);
}

void mt_judgements_take(GHashTable *judgements, uint8_t kind, struct mt_cursor *fields, GStringChunk *strings)
{
    void *process = GUINT_TO_POINTER((uint32_t)mt_take_number(fields));
    struct mt_judgement *judgement = g_hash_table_lookup(judgements, process);
    if (!judgement) {
        judgement = g_new0(struct mt_judgement, 1);
        g_hash_table_insert(judgements, process, judgement);
    }
    if (kind == MT_RECORD_JUDGED) {
        judgement->is_excused = mt_take_number(fields) & MT_JUDGED_EXCUSED;
        judgement->title = mt_take_string(fields, strings);
        return;
    }
    while (fields->at < fields->end && !fields->overrun) {
        uint64_t id = mt_take_number(fields);
        if (!fields->overrun)
            *mt_map_claim(&judgement->suppressed, id) = true;
    }
}
