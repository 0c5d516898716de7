#include "tracer/stack/mixed_stack.h"

#include "tracer/os/memory.h"
#include "tracer/output/definitions.h"
#include "tracer/stack/stack_tree.h"
#include "tracer/state/tracer.h"

_Static_assert(MT_MAX_RECORDED_DEPTH <= UINT16_MAX, "a place is 16 bits");

struct mt_mixed_stack *mt_mixed_stack_new(uint32_t capacity, size_t scratch_bytes)
{
    struct mt_mixed_stack *stack;
    size_t rows = capacity + 1, native_bytes = mt_last_stack_bytes(capacity);
    stack = mt_memory_map(sizeof *stack + scratch_bytes + native_bytes +
                          rows * (2 * sizeof *stack->read + sizeof *stack->hashes + sizeof *stack->places +
                                  4 * sizeof(uint32_t)));
    if (!stack)
        return NULL;
    mt_last_stack_init(&stack->native, stack->scratch + scratch_bytes, capacity);
    stack->native.holds_sites = true;
    stack->read = (struct mt_interpreted *)(stack->scratch + scratch_bytes + native_bytes);
    stack->interpreted = stack->read + rows;
    stack->hashes = (uint64_t *)(stack->interpreted + rows);
    stack->places = (struct mt_mixed_place *)(stack->hashes + rows);
    stack->sites = (uint32_t *)(stack->places + rows);
    stack->nodes = stack->sites + 2 * rows;
    return stack;
}

/* Gives nodes to the sites from `from` on, which the tree does not have. Returns the stack's node, or 0. */
static MT_NOINLINE uint32_t define_rest(struct mt_mixed_stack *stack, struct mt_stream *definitions,
                                        uint32_t from, uint32_t length)
{
    bool is_full = mt_stack_tree_is_full();
    /* A segment is found only from its start, so no later stack may join it. */
    stack->known = is_full ? from : length;
    while (from < length) {
        uint32_t batch = MT_MIN(length - from, is_full ? MT_STACK_TREE_SEGMENT_NODES : MT_MOST_NODES_AT_ONCE);
        uint32_t first = (is_full ? mt_stack_tree_find_segment : mt_stack_tree_add)(
            definitions, stack->nodes[from], stack->sites + from, batch);
        if (!first)
            return 0;
        for (uint32_t i = 0; i < batch; i++)
            stack->nodes[++from] = first + i;
    }
    return stack->nodes[length];
}

/* Remembers the frames that were read. Returns the outermost anchor at which they differ from the last, 0 if
 * there is none, or UINTPTR_MAX if the trace has no room. */
MT_INLINE uintptr_t remember(struct mt_mixed_stack *stack, struct mt_stream *definitions, uint32_t count,
                             mt_site_finder *find_site)
{
    const struct mt_interpreted *frame = stack->read + count;
    struct mt_interpreted *kept = stack->interpreted, *old_end = kept + stack->interpreted_count;
    for (; frame > stack->read && kept < old_end; frame--, kept++)
        if (frame[-1].key != kept->key || frame[-1].anchor != kept->anchor)
            break;
    uintptr_t changed = MT_MAX(frame > stack->read ? frame[-1].anchor : 0, kept < old_end ? kept->anchor : 0);
    for (; frame-- > stack->read; kept++) {
        uint32_t site = kept < old_end && kept->key == frame->key
                            ? kept->site
                            : find_site(definitions, frame, stack->scratch);
        if (!site)
            return UINTPTR_MAX;
        *kept = (struct mt_interpreted){frame->key, frame->anchor, .site = site};
    }
    stack->interpreted_count = count;
    return changed;
}

/* Lists the sites from the native frame after `outer` on. Returns their number in all. */
MT_INLINE uint32_t interleave(struct mt_mixed_stack *stack, const struct mt_native_frames *native,
                              uint32_t outer)
{
    const struct mt_interpreted *frame = stack->interpreted + stack->places[outer].interpreted,
                                *end = stack->interpreted + stack->interpreted_count;
    uint32_t length = stack->places[outer].length, known = stack->known, *sites = stack->sites;
    for (uint32_t i = outer + 1; i <= native->count;) {
        uint32_t site;
        if (frame < end && frame->anchor > native->frames[i].slot) {
            site = frame++->site;
            if (site == MT_HIDDEN_SITE)
                continue;
        } else {
            site = native->frames[i].node;
            stack->places[i++] =
                (struct mt_mixed_place){(uint16_t)(frame - stack->interpreted), (uint16_t)(length + 1)};
        }
        if (length < known && sites[length] != site)
            known = length;
        sites[length++] = site;
    }
    stack->known = known;
    return length;
}

/* Keeps the innermost `count` interpreted frames, and the native ones that are not outside them all. */
static MT_COLD void cut(const struct mt_mixed_stack *stack, struct mt_native_frames *native, uint32_t count)
{
    while (native->count > 1 && (native->frames[1].slot > stack->read[count - 1].anchor ||
                                 native->count + count > MT_MAX_RECORDED_DEPTH)) {
        native->frames++;
        native->count--;
    }
}

uint32_t mt_mixed_stack_node(struct mt_mixed_stack *stack, struct mt_stream *definitions,
                             struct mt_native_frames native, uint32_t count, mt_site_finder *find_site)
{
    uint32_t root = native.frames[0].node;
    stack->hashed = MT_MIN(stack->hashed, native.unchanged);
    native.unchanged = MT_MIN(native.unchanged, stack->most_unchanged);
    stack->most_unchanged = UINT32_MAX;
    bool is_cut = count == stack->native.capacity || native.count + count > MT_MAX_RECORDED_DEPTH;
    if (MT_UNLIKELY(is_cut)) {
        root = MT_NODE_CUT;
        count = MT_MIN(count, (uint32_t)mt_tracer.config.depth);
        cut(stack, &native, count);
    }
    if (MT_UNLIKELY(!stack->is_whole || root != stack->nodes[0] || is_cut)) {
        stack->interpreted_count = stack->known = native.unchanged = 0;
        stack->nodes[0] = root;
    }
    stack->is_whole = false;
    uintptr_t changed = remember(stack, definitions, count, find_site);
    if (MT_UNLIKELY(changed == UINTPTR_MAX))
        return 0;
    uint32_t outer = native.unchanged;
    while (outer && native.frames[outer].slot < changed)
        outer--;
    uint32_t length = interleave(stack, &native, outer), at = stack->known;
    for (uint32_t node; at < length && (node = mt_stack_tree_child(stack->nodes[at], stack->sites[at]));)
        stack->nodes[++at] = node;
    stack->known = MT_MIN(at, length);
    uint32_t node = at < length ? define_rest(stack, definitions, at, length) : stack->nodes[length];
    stack->is_whole = node && !is_cut;
    return node;
}

MT_INLINE uint64_t add_to_hash(uint64_t hash, uint64_t value)
{
    return ((hash ^ hash >> 32) + value) * MT_GOLDEN;
}

MT_INLINE struct mt_mixed_memo *memo_for(struct mt_mixed_stack *stack, uint64_t hash)
{
    return &stack->memo[hash >> (64 - MT_MIXED_STACK_MEMO_BITS)];
}

uint32_t mt_mixed_stack_recall(struct mt_mixed_stack *stack, const struct mt_native_frames *native,
                               uint32_t count, uint64_t *hash)
{
    uint32_t at = MT_MIN(stack->hashed, native->unchanged);
    stack->hashed = 0; /* a signal handler may jump out of this */
    stack->hashes[0] = add_to_hash(stack->salt * MT_GOLDEN, native->frames[0].node);
    uint64_t sum = stack->hashes[at], own = 0;
    while (at++ < native->count)
        stack->hashes[at] = sum = add_to_hash(sum, native->frames[at].node);
    stack->hashed = native->count;
    for (uint32_t i = 0; i < count; i++)
        own = add_to_hash(own, stack->read[i].key + stack->read[i].anchor);
    *hash = add_to_hash(sum, own);
    const struct mt_mixed_memo *memo = memo_for(stack, *hash);
    if (memo->hash != *hash)
        return 0;
    stack->most_unchanged = MT_MIN(stack->most_unchanged, native->unchanged);
    return memo->node;
}

void mt_mixed_stack_keep(struct mt_mixed_stack *stack, uint64_t hash, uint32_t node)
{
    if (stack->is_whole)
        *memo_for(stack, hash) = (struct mt_mixed_memo){hash, node};
}
