#include "stacks/trim.h"

#include "symbols/roles.h"

#define KEPT_WHOLE UINT32_MAX

enum { LONGEST_END = 64 }; /* frames. It bounds the work for each node */

struct note {
    uint32_t stem;     /* or KEPT_WHOLE */
    uint32_t abridged; /* 0 until asked for */
};

void mt_abridger_init(struct mt_abridger *abridger, struct mt_frames *frames, struct mt_prefix_tree *tree,
                      unsigned functions)
{
    GArray *notes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct note)), 1);
    *abridger = (struct mt_abridger){frames, tree, functions, notes};
}

void mt_abridger_clear(struct mt_abridger *abridger)
{
    g_array_unref(abridger->notes);
}

static struct note *note_at(const struct mt_abridger *abridger, uint32_t node)
{
    return &g_array_index(abridger->notes, struct note, node);
}

static void note_new_nodes(struct mt_abridger *abridger)
{
    uint32_t node = abridger->notes->len;
    for (g_array_set_size(abridger->notes, abridger->tree->count); node < abridger->tree->count; node++) {
        const struct mt_prefix_node *own = &abridger->tree->nodes[node];
        const struct mt_frame_facts *facts = mt_frames_facts(abridger->frames, own->frame);
        if (facts->role == MT_ROLE_MAIN || facts->role == MT_ROLE_STARTUP)
            note_at(abridger, node)->stem = node;
        else
            note_at(abridger, node)->stem =
                facts->frame->function ? note_at(abridger, own->parent)->stem : KEPT_WHOLE;
    }
}

/* Lists the frames of the inner end, innermost first. Returns 0 if it reaches the stem or is too long. */
static size_t list_inner_end(struct mt_abridger *abridger, uint32_t node, uint32_t stem,
                             uint32_t end[LONGEST_END])
{
    struct mt_frames *frames = abridger->frames;
    uint32_t last_function = 0, functions = 0;
    for (size_t count = 0; node != stem && count < LONGEST_END; node = abridger->tree->nodes[node].parent) {
        uint32_t frame = end[count++] = abridger->tree->nodes[node].frame;
        const struct mt_frame_facts facts = *mt_frames_facts(frames, frame);
        if (facts.role == MT_ROLE_PROGRAM && !mt_frame_is_in_runtime(facts.frame)) {
            uint32_t function = mt_frames_function(frames, mt_frames_simplified(frames, frame));
            functions += function != last_function;
            last_function = function;
        }
        /* The depth limit counts whole machine frames. */
        if (functions >= abridger->functions && !facts.frame->inlined)
            return count;
    }
    return 0;
}

static uint32_t graft_inner_end(struct mt_abridger *abridger, uint32_t node, uint32_t stem)
{
    uint32_t end[LONGEST_END];
    size_t count = list_inner_end(abridger, node, stem, end);
    if (count == 0)
        return node;
    for (node = stem; count > 0;)
        node = mt_prefix_tree_child(abridger->tree, node, end[--count]);
    return node;
}

uint32_t mt_abridge(struct mt_abridger *abridger, uint32_t node)
{
    if (node >= abridger->notes->len)
        note_new_nodes(abridger);
    struct note *note = note_at(abridger, node);
    if (!note->abridged)
        note->abridged = note->stem == KEPT_WHOLE ? node : graft_inner_end(abridger, node, note->stem);
    return note->abridged;
}
