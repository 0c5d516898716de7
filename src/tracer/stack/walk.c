/* Three walks, each tried when the one before cannot finish: by cached rules; the same aside, learning rules
 * as it goes; and by libunwind with all the registers, for frames that no simple rule describes. */
#include "tracer/walk.h"

#include "tracer/aside.h"
#include "tracer/bounds.h"
#include "tracer/tracer.h"
#include "tracer/tree.h"
#include "tracer/unwind.h"

enum outcome { DONE, UNKNOWN_SITE, NEEDS_REGISTERS };

struct walk {
    struct mt_path *path;
    struct mt_stream *definitions;
    const struct mt_origin *origin;
    uint64_t key;
    uint32_t node;                      /* the result */
    const struct mt_remembered *joined; /* the frame at which it met the remembered stack, if it did */
};

/* The part of the stack that is known to be readable ends at `limit`. A coroutine's is tested as the walk
 * goes. */
struct window {
    uintptr_t limit;
    bool own;
};

static MT_NOINLINE bool widen(struct window *window, uintptr_t address)
{
    if (window->own || address >> MT_ADDRESS_BITS ||
        !mt_bounds_are_readable(window->limit, address + sizeof address))
        return false;
    window->limit = (address + sizeof address + MT_PAGE_BYTES - 1) & -(uintptr_t)MT_PAGE_BYTES;
    return true;
}

/* Whether `address` can be read, and lies further out than the frame at `slot`. */
MT_INLINE bool is_outside(struct window *window, uintptr_t slot, uintptr_t address)
{
    return MT_LIKELY(address > slot) &&
           (MT_LIKELY(address <= window->limit - sizeof address) || widen(window, address));
}

/* Moves `frame` to its caller's. */
MT_INLINE bool apply_rule(struct mt_walked *frame, uint32_t rule, struct window *window)
{
    uintptr_t offset = rule & MT_RULE_OFFSET_MASK, slot = frame->slot + offset;
    uintptr_t bp_words = rule >> MT_RULE_BP_SHIFT;
    if ((rule & MT_RULE_KIND_MASK) == MT_RULE_BP) {
        slot = frame->bp + offset - sizeof slot;
        if (slot + sizeof slot - bp_words * sizeof slot <= frame->slot)
            return false;
    } else if (MT_UNLIKELY((rule & MT_RULE_KIND_MASK) == MT_RULE_REALIGNED)) {
        if (!is_outside(window, frame->slot, frame->bp) ||
            !is_outside(window, frame->slot, frame->bp - offset))
            return false;
        slot = *(const uintptr_t *)(frame->bp - offset) - sizeof slot;
        frame->bp = *(const uintptr_t *)frame->bp;
    }
    if (!is_outside(window, frame->slot, slot))
        return false;
    /* With no saved bp this reads the return address and drops it, which is cheaper than a branch. */
    uintptr_t saved_bp = ((const uintptr_t *)slot)[bp_words ? 1 - (intptr_t)bp_words : 0];
    frame->bp = bp_words ? saved_bp : frame->bp;
    frame->slot = slot;
    frame->key = *(const uintptr_t *)slot;
    return true;
}

static enum outcome finish(struct walk *walk, uint32_t root, uint32_t count, bool remember)
{
    if (root == MT_NODE_CUT)
        count = (uint32_t)mt_tracer.config.depth;
    walk->node = mt_path_extend(walk->path, walk->definitions, mt_path_restart(walk->path, root), count);
    if (!remember || root == MT_NODE_CUT)
        mt_path_forget(walk->path);
    return DONE;
}

static MT_NOINLINE enum outcome meet_last_frame(struct walk *walk, uint32_t count, bool remember)
{
    const struct mt_walked *last = &walk->path->walked[count - 1];
    uint32_t kind = last->site & MT_RULE_KIND_MASK;
    if (kind == MT_RULE_GENERAL || (kind == MT_RULE_GENERATED && mt_sites_is_outdated(last->key)))
        return NEEDS_REGISTERS;
    return finish(walk, kind == MT_RULE_OUTERMOST ? MT_NODE_ROOT : MT_NODE_NO_TABLES, count, remember);
}

MT_INLINE enum outcome walk_by_rules(struct walk *walk, bool learn)
{
    struct mt_path *path = walk->path;
    struct mt_walked frame = {
        .slot = (uintptr_t)&walk->origin->return_address, .key = walk->key, .bp = walk->origin->bp};
    struct window window = {.own = mt_bounds_is_on_own_stack(frame.slot)};
    window.limit = window.own ? mt_thread.stack_high : (frame.slot | (MT_PAGE_BYTES - 1)) + 1;
    struct mt_remembered *known = window.own ? path->innermost : path->frames;
    uint32_t good_checks = UINT32_MAX; /* not verified yet */
    mt_cache_table sites = mt_cache_current(&mt_sites);

    for (uint32_t count = 0;;) {
        while (known->slot < frame.slot)
            known--;
        if (known->slot == frame.slot && known->key == frame.key &&
            (!known->needs_bp || known->bp == frame.bp)) {
            if (count) /* the checks pass the time until it comes */
                mt_tree_prefetch(known->node, mt_walked_site_id(&path->walked[count - 1]));
            if (good_checks == UINT32_MAX)
                good_checks = mt_path_verify(path, known->check_count);
            if (known->check_count <= good_checks &&
                (uint32_t)(known - path->frames) + count <= path->capacity) {
                walk->node = mt_path_extend(path, walk->definitions, known, count);
                walk->joined = known;
                return DONE;
            }
        }
        if (MT_UNLIKELY(count == path->capacity))
            return finish(walk, MT_NODE_CUT, count, false);
        frame.site = mt_cache_get(sites, frame.key);
        if (MT_UNLIKELY(!frame.site)) {
            if (!learn)
                return UNKNOWN_SITE;
            frame.site = mt_sites_learn(walk->definitions, frame.key);
            if (!frame.site)
                return DONE;
            sites = mt_cache_current(&mt_sites);
        }
        path->walked[count++] = frame;
        if (MT_UNLIKELY((frame.site & MT_RULE_KIND_MASK) >= MT_RULE_GENERAL))
            return meet_last_frame(walk, count, window.own);
        if (MT_UNLIKELY(!apply_rule(&frame, (uint32_t)frame.site, &window)))
            return NEEDS_REGISTERS;
        if (MT_UNLIKELY(frame.key - 1 >= UINT64_C(1) << MT_ADDRESS_BITS))
            return finish(walk, frame.key ? MT_NODE_NO_TABLES : MT_NODE_ROOT, count, false);
    }
}

static bool read_checked(uintptr_t address, uintptr_t *value, void *context)
{
    const struct mt_origin *origin = context;
    bool in_use = (uintptr_t)origin >= mt_thread.stack_low && address >= (uintptr_t)origin &&
                  mt_thread.stack_high > address && mt_thread.stack_high - address >= sizeof *value;
    if (!in_use && !mt_bounds_is_readable(address))
        return false;
    memcpy(value, (const void *)address, sizeof *value);
    return true;
}

static uint64_t current_site(struct mt_stream *definitions, uint64_t key)
{
    uint64_t site = mt_cache_get(mt_cache_current(&mt_sites), key);
    if (site && ((site & MT_RULE_KIND_MASK) != MT_RULE_GENERATED || !mt_sites_is_outdated(key)))
        return site;
    return mt_sites_learn(definitions, key);
}

static enum outcome walk_by_registers(struct walk *walk, struct mt_registers *registers)
{
    /* The registers were captured inside the tracer: first step out of its frames. */
    enum mt_step step = MT_STEP_INTERRUPTED;
    while (step <= MT_STEP_INTERRUPTED && registers->value[MT_REGISTER_SP] < (uintptr_t)(walk->origin + 1))
        step = mt_unwind_step(registers, step == MT_STEP_INTERRUPTED, read_checked, (void *)walk->origin);

    uint64_t key = walk->key;
    for (uint32_t count = 0; count < walk->path->capacity;) {
        uint64_t site = current_site(walk->definitions, key);
        if (!site)
            return DONE;
        walk->path->walked[count++] = (struct mt_walked){.site = site};
        if (step <= MT_STEP_INTERRUPTED)
            step = mt_unwind_step(registers, step == MT_STEP_INTERRUPTED, read_checked, (void *)walk->origin);
        key = registers->value[MT_REGISTER_IP];
        if (step > MT_STEP_INTERRUPTED || !key || key >> MT_ADDRESS_BITS)
            return finish(walk, step == MT_STEP_OUTERMOST ? MT_NODE_ROOT : MT_NODE_NO_TABLES, count, false);
        key |= step == MT_STEP_INTERRUPTED ? MT_KEY_INTERRUPTED : 0;
    }
    return finish(walk, MT_NODE_CUT, 0, false);
}

struct walk_aside {
    struct walk *walk;
    struct mt_registers registers;
};

static void walk_aside(void *argument)
{
    struct walk_aside *aside = argument;
    if (walk_by_rules(aside->walk, true) != DONE)
        walk_by_registers(aside->walk, &aside->registers);
}

static MT_NOINLINE void go_aside(struct walk *walk)
{
    struct walk_aside aside = {.walk = walk};
    mt_arch_capture(&aside.registers);
    mt_aside_run(walk_aside, &aside);
}

uint32_t mt_walk_slow(struct mt_path *path, struct mt_shortcuts *shortcuts, struct mt_stream *definitions,
                      const struct mt_origin *origin, uint64_t key)
{
    uintptr_t slot = (uintptr_t)&origin->return_address;
    uint32_t node = mt_shortcut_take(mt_shortcut_for(shortcuts, slot, key), path, slot, key, origin->bp);
    if (node)
        return node;
    struct walk walk = {.path = path, .definitions = definitions, .origin = origin, .key = key};
    if (MT_UNLIKELY(walk_by_rules(&walk, false) != DONE))
        go_aside(&walk);
    else if (walk.joined)
        mt_shortcut_keep(shortcuts, path, walk.joined);
    return walk.node;
}
