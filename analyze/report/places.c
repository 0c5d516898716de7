#include "report/places.h"

#include "symbols/roles.h"

#include <string.h>

enum { MOST_SKIPPED = 32 };

/* Callers with no name say nothing, so they are passed over if a named one is near. */
static void find_frames(const struct mt_node *nodes, uint32_t at, struct mt_place *place)
{
    for (size_t i = 0; i < MT_PLACE_FRAMES && at; i++, at = nodes[at].parent) {
        uint32_t named = at;
        for (unsigned n = 0; i > 0 && named && !nodes[named].frame->function && n < MOST_SKIPPED; n++)
            named = nodes[named].parent;
        if (named && named != at && nodes[named].frame->function) {
            place->after_gap[i] = true;
            at = named;
        }
        place->frames[i] = nodes[at].frame;
    }
}

/* The line that calls fopen says more than a line inside it. */
static uint32_t title_node(const struct mt_node *nodes, uint32_t at)
{
    uint32_t caller = nodes[at].parent;
    return caller && nodes[caller].frame->line && mt_frame_is_in_runtime(nodes[at].frame) ? caller : at;
}

static guint hash_place(const void *item)
{
    const struct mt_place *place = item;
    guint hash = place->key.line;
    for (size_t i = 0; i < MT_PLACE_FRAMES; i++)
        hash = hash * 1000003 + place->key.names[i];
    return hash;
}

static gboolean equal_places(const void *a, const void *b)
{
    const struct mt_place *first = a, *second = b;
    return memcmp(&first->key, &second->key, sizeof first->key) == 0;
}

struct mt_places mt_places_new(const struct mt_report *report)
{
    return (struct mt_places){report, mt_labels_new(report, MT_BY_FUNCTION),
                              g_hash_table_new_full(hash_place, equal_places, g_free, NULL),
                              g_ptr_array_new()};
}

void mt_places_clear(struct mt_places *places)
{
    g_ptr_array_unref(places->list);
    g_hash_table_unref(places->known);
    mt_labels_free(places->labels);
}

struct mt_place *mt_places_find(struct mt_places *places, const struct mt_profile *profile, size_t row)
{
    const struct mt_report *report = places->report;
    struct mt_place wanted = {0};
    const struct mt_node *nodes = profile->nodes[report->stacks];
    uint32_t at = profile->rows[row].node[report->stacks];
    find_frames(nodes, report->stacks == MT_STACKS_SIMPLIFIED ? title_node(nodes, at) : at, &wanted);
    for (size_t i = 0; i < MT_PLACE_FRAMES && wanted.frames[i]; i++)
        wanted.key.names[i] = mt_labels_id(places->labels, wanted.frames[i]) + 1;
    if (!report->base && wanted.frames[0])
        wanted.key.line = wanted.frames[0]->line;
    if (report->metric == MT_METRIC_LEAKED)
        wanted.key.leak_kind = profile->rows[row].leak_kind;
    struct mt_place *place = g_hash_table_lookup(places->known, &wanted);
    if (!place) {
        place = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(places->known, place);
        g_ptr_array_add(places->list, place);
    }
    return place;
}
