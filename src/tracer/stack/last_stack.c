#include "tracer/path.h"

#include "tracer/define.h"
#include "tracer/sites.h"
#include "tracer/tree.h"

enum { MOST_CHECKS_PER_FRAME = 3 };
_Static_assert(MOST_CHECKS_PER_FRAME *MT_MAX_RECORDED_DEPTH <= UINT16_MAX, "check_count is 16 bits");

size_t mt_path_bytes(uint32_t capacity)
{
    return (capacity + 1) * (sizeof(struct mt_remembered) + sizeof(struct mt_walked) +
                             MOST_CHECKS_PER_FRAME * sizeof(struct mt_check)) +
           MT_CHECKS_PER_ROUND * sizeof(struct mt_check);
}

void mt_path_init(struct mt_path *path, void *memory, uint32_t capacity)
{
    path->capacity = capacity;
    path->frames = memory;
    path->walked = (struct mt_walked *)(path->frames + capacity + 1);
    path->checks = (struct mt_check *)(path->walked + capacity + 1);
    static const uintptr_t zero;
    for (int i = 0; i < MT_CHECKS_PER_ROUND; i++)
        *path->checks++ = (struct mt_check){&zero, 0};
    mt_path_restart(path, MT_NODE_ROOT);
}

struct mt_remembered *mt_path_restart(struct mt_path *path, uint32_t root)
{
    path->frames[0] = (struct mt_remembered){.slot = UINTPTR_MAX, .node = root};
    mt_path_forget(path);
    return path->frames;
}

uint32_t mt_path_verify(const struct mt_path *path, uint32_t count)
{
    if (MT_LIKELY(mt_path_holds(path, count)))
        return count;
    uint32_t good = 0;
    while (good < count && *path->checks[good].address == path->checks[good].value)
        good++;
    return good;
}

/* Lists the words that the walk read to get from `walked` to `caller`. */
static void link_frames(struct mt_check *checks, const struct mt_walked *walked,
                        const struct mt_remembered *caller, struct mt_remembered *frame)
{
    uint32_t rule = (uint32_t)walked->site, kind = rule & MT_RULE_KIND_MASK,
             bp_words = rule >> MT_RULE_BP_SHIFT;
    const uintptr_t *base = (const uintptr_t *)caller->slot + 1,
                    *saved_bp = bp_words ? base - bp_words : NULL;
    struct mt_check *check = checks + caller->check_count;
    *check++ = (struct mt_check){base - 1, caller->key};
    if (MT_UNLIKELY(kind == MT_RULE_REALIGNED)) {
        *check++ = (struct mt_check){(const uintptr_t *)(walked->bp - (rule & MT_RULE_OFFSET_MASK)),
                                     (uintptr_t)base};
        saved_bp = (const uintptr_t *)walked->bp;
    }
    *check = (struct mt_check){saved_bp, caller->bp};
    check += caller->needs_bp & (saved_bp != NULL);
    frame->check_count = (uint16_t)(check - checks);
    frame->needs_bp = (kind != MT_RULE_SP) | (caller->needs_bp & !saved_bp);
}

/* Defines the nodes of `frame` and of the `count` - 1 frames inside it. */
static MT_NOINLINE bool define_rest(const struct mt_path *path, struct mt_stream *definitions,
                                    struct mt_remembered *frame, uint32_t count)
{
    while (count) {
        uint32_t sites[MT_MOST_NODES_AT_ONCE], batch = MT_MIN(count, MT_MOST_NODES_AT_ONCE);
        for (uint32_t i = 0; i < batch; i++)
            sites[i] = mt_walked_site_id(&path->walked[--count]);
        uint32_t first = mt_tree_add(definitions, frame[-1].node, sites, batch);
        if (!first)
            return false;
        for (uint32_t i = 0; i < batch; i++)
            frame++->node = first + i;
    }
    return true;
}

uint32_t mt_path_extend(struct mt_path *path, struct mt_stream *definitions, struct mt_remembered *outer,
                        uint32_t count)
{
    struct mt_remembered *frame = outer;
    uint32_t node = outer->node, undefined = 0;
    for (const struct mt_walked *walked = path->walked + count; walked-- > path->walked; frame++) {
        if (MT_LIKELY(!undefined))
            node = mt_tree_child(node, mt_walked_site_id(walked));
        undefined += node == 0;
        frame[1] =
            (struct mt_remembered){.slot = walked->slot, .key = walked->key, .bp = walked->bp, .node = node};
        if (MT_LIKELY(frame != path->frames))
            link_frames(path->checks, walked, frame, &frame[1]);
    }
    path->innermost = frame;
    if (MT_UNLIKELY(undefined) && !define_rest(path, definitions, frame + 1 - undefined, undefined)) {
        mt_path_forget(path);
        return 0;
    }
    return frame->node;
}
