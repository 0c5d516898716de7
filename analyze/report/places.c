#include "report/places.h"

#include "symbols/interpreted.h"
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

static bool is_users_own(struct mt_places *places, const struct mt_frame *frame)
{
    if (!mt_frame_is_interpreted(frame) || !frame->file)
        return false;
    uint64_t *known = mt_map_claim(&places->own_files, (uintptr_t)frame->file);
    if (!*known)
        *known = 1 + mt_frame_is_users_own(frame);
    return *known > 1;
}

/* Whether the node is of interpreted code, with a line of its own. */
static bool is_interpreted_line(const struct mt_node *nodes, uint32_t at)
{
    const struct mt_frame *frame = nodes[at].frame;
    uint32_t caller = nodes[at].parent;
    while (frame->language == MT_LANGUAGE_RUBY && caller && !mt_frame_is_interpreted(nodes[caller].frame))
        caller = nodes[caller].parent;
    return mt_frame_is_interpreted(frame) && frame->file &&
           !mt_frame_has_callers_line(frame, nodes[caller].frame);
}

/* Takes the user's own frames, or else starts from any interpreted one. Returns the first node taken, or 0.
 */
static uint32_t find_interpreted(struct mt_places *places, const struct mt_node *nodes, uint32_t at,
                                 struct mt_place *place)
{
    uint32_t innermost = 0, first_own = 0;
    bool is_in_library = false;
    for (size_t count = 0; at && count < MT_PLACE_FRAMES; at = nodes[at].parent) {
        if (!is_interpreted_line(nodes, at))
            continue;
        innermost = innermost ? innermost : at;
        bool follows_library = is_in_library;
        is_in_library = !is_users_own(places, nodes[at].frame);
        if (is_in_library)
            continue;
        place->after_gap[count] = count > 0 && follows_library;
        place->frames[count++] = nodes[at].frame;
        first_own = first_own ? first_own : at;
    }
    if (!first_own)
        find_frames(nodes, innermost, place);
    return first_own ? first_own : innermost;
}

static bool has_interpreter(const struct mt_profile *profile)
{
    for (size_t i = 0; profile && i < profile->mapping_count; i++)
        if (profile->mappings[i].module->has_frames)
            return true;
    for (size_t i = 1; profile && i < profile->node_count[MT_STACKS_SIMPLIFIED]; i++)
        if (profile->nodes[MT_STACKS_SIMPLIFIED][i].frame->language == MT_LANGUAGE_JIT)
            return true;
    return false;
}

/* What tells most about the frames inside `title`: the innermost that is interpreted, or else the innermost
 * with a line, or else the call that was made. */
static const struct mt_frame *callee_of(const struct mt_node *nodes, uint32_t at, uint32_t title)
{
    const struct mt_frame *call = NULL, *with_line = NULL;
    if (at != title && mt_frame_is_class(nodes[at].frame))
        return nodes[at].frame;
    for (; at != title; at = nodes[at].parent) {
        const struct mt_frame *frame = nodes[at].frame;
        if (is_interpreted_line(nodes, at))
            return frame;
        if (frame->line && frame->module && !with_line && !mt_frame_is_in_runtime(frame))
            with_line = frame;
        call = frame->function || !call || !call->function ? frame : call;
    }
    return with_line ? with_line : call;
}

/* A class would be read as that of all the place's blocks, so having most of them is not enough. */
static void note_callee(struct mt_places *places, struct mt_place *place, const struct mt_frame *callee)
{
    uint32_t name = mt_labels_id(places->labels, callee) + 1;
    place->is_mixed |= place->last_callee && place->last_callee != name;
    place->last_callee = name;
    if (place->is_mixed && mt_frame_is_class(place->callee)) {
        place->callee = NULL;
        place->callee_bytes = 0;
    }
}

static void weigh_callee(struct mt_places *places, struct mt_place *place, const struct mt_frame *callee,
                         double bytes)
{
    place->bytes += bytes;
    if (callee && !(place->is_mixed && mt_frame_is_class(callee))) {
        uint64_t key = (uintptr_t)place * UINT64_C(0x9e3779b97f4a7c15) + mt_labels_id(places->labels, callee);
        double sum = (double)(*mt_map_claim(&places->callee_bytes, key) += (uint64_t)bytes);
        if (sum > place->callee_bytes) {
            place->callee = callee;
            place->callee_bytes = sum;
        }
    }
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
    return (struct mt_places){.report = report,
                              .labels = mt_labels_new(report, MT_BY_FUNCTION),
                              .known = g_hash_table_new_full(hash_place, equal_places, g_free, NULL),
                              .is_interpreted =
                                  has_interpreter(report->profile) || has_interpreter(report->base),
                              .list = g_ptr_array_new()};
}

void mt_places_clear(struct mt_places *places)
{
    g_ptr_array_unref(places->list);
    g_hash_table_unref(places->known);
    mt_map_clear(&places->callee_bytes);
    mt_map_clear(&places->own_files);
    mt_labels_free(places->labels);
}

struct mt_place *mt_places_find(struct mt_places *places, const struct mt_profile *profile, size_t row)
{
    const struct mt_report *report = places->report;
    struct mt_place wanted = {0};
    const struct mt_node *nodes = profile->nodes[report->stacks];
    bool has_origin = profile->rows[row].sole_metric == MT_METRIC_HELD;
    uint32_t at = (has_origin ? profile->rows[row].origin : profile->rows[row].node)[report->stacks];
    bool is_simplified = report->stacks == MT_STACKS_SIMPLIFIED;
    uint32_t interpreted =
        is_simplified && places->is_interpreted ? find_interpreted(places, nodes, at, &wanted) : 0;
    if (!interpreted)
        find_frames(nodes, is_simplified ? title_node(nodes, at) : at, &wanted);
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
    if (!interpreted || !mt_tally_row(profile, row, report->metric))
        return place;
    const struct mt_frame *callee = callee_of(nodes, at, interpreted);
    note_callee(places, place, callee);
    if (profile == report->profile)
        weigh_callee(places, place, callee, mt_row_amount(&profile->rows[row], report->metric)->bytes);
    return place;
}
