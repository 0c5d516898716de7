/* range_set.c: each set is a treap, ordered by address, whose priorities are hashes of the nodes' own
 * addresses. Nodes are never unmapped, so a reader without the lock can be misled but cannot fault. */
#include "tracer/process/range_set.h"

#include "common/clock.h"
#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"
#include "tracer/sample/random.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

enum { NODES_PER_SLAB = 1023, MOST_DEPTH = 128, SPINS = 2000, NAP_NS = 20000, VACANT = 0 };

typedef _Atomic(struct node *) node_link;

struct node {
    _Atomic uintptr_t start, end;
    node_link lower, higher; /* `lower` also chains the vacant nodes */
    uint64_t id, serial;
    _Atomic unsigned member_of; /* 1 + its set, or VACANT */
    bool is_whole;
};

struct slab {
    struct slab *next;
    struct node nodes[NODES_PER_SLAB];
};

static node_link roots[MT_RANGE_SET_COUNT];
static _Atomic(struct slab *) slabs;
static struct node *vacant;
static size_t vacant_count;

static _Atomic uint32_t holder;  /* 1 + the number of the process that holds the lock, or 0 */
static _Atomic uint64_t version; /* odd during an edit */

/* The release stores and acquire loads let a reader that saw any part of an edit also see `version` raised.
 */
#define GET(field) atomic_load_explicit(&(field), memory_order_acquire)
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_release)

/* The mappings are inherited, and lock() takes the lock over from a parent. */
MT_KEPT_AFTER_FORK(roots, slabs, vacant, vacant_count, holder, version);

static uint64_t priority_of(const struct node *node)
{
    return mt_random_mix((uintptr_t)node);
}

/* The lowest node that ends above `address`. Without the lock, links may form a loop; hence `most_depth`. */
static struct node *first_above(enum mt_range_set set, uintptr_t address, size_t most_depth)
{
    struct node *found = NULL, *node = GET(roots[set]);
    for (; node && most_depth > 0; most_depth--) {
        bool is_above = GET(node->end) > address;
        found = is_above ? node : found;
        node = is_above ? GET(node->lower) : GET(node->higher);
    }
    return node ? node : found;
}

bool mt_range_set_may_overlap(enum mt_range_set set, uintptr_t start, uintptr_t end)
{
    uint64_t before = GET(version);
    const struct node *node = first_above(set, start, MOST_DEPTH);
    return (node && GET(node->start) < end) || before % 2 || GET(version) != before;
}

static node_link *link_towards(struct node *from, const struct node *node)
{
    return GET(node->start) < GET(from->start) ? &from->lower : &from->higher;
}

static void link_in(enum mt_range_set set, struct node *node)
{
    node_link *place = &roots[set], *lower = &node->lower, *higher = &node->higher;
    while (GET(*place) && priority_of(GET(*place)) > priority_of(node))
        place = link_towards(GET(*place), node);
    /* What hung there is dealt out to the two sides of the new node. */
    for (struct node *rest = GET(*place); rest;) {
        node_link *onward = link_towards(rest, node), **side = onward == &rest->higher ? &lower : &higher;
        SET(**side, rest);
        *side = onward;
        rest = GET(*onward);
    }
    SET(*lower, NULL);
    SET(*higher, NULL);
    SET(*place, node);
}

static void link_out(enum mt_range_set set, struct node *node)
{
    node_link *place = &roots[set];
    while (GET(*place) != node)
        place = link_towards(GET(*place), node);
    struct node *lower = GET(node->lower), *higher = GET(node->higher);
    while (lower && higher) {
        bool lower_leads = priority_of(lower) > priority_of(higher);
        SET(*place, lower_leads ? lower : higher);
        place = lower_leads ? &lower->higher : &higher->lower;
        *(lower_leads ? &lower : &higher) = GET(*place);
    }
    SET(*place, lower ? lower : higher);
}

static void vacate(struct node *node)
{
    SET(node->member_of, VACANT);
    SET(node->lower, vacant);
    vacant = node;
    vacant_count++;
}

void mt_range_set_add_locked(enum mt_range_set set, const struct mt_mapped_range *range)
{
    struct node *node = vacant;
    vacant = GET(node->lower);
    vacant_count--;
    SET(node->start, range->start);
    SET(node->end, range->end);
    node->id = range->id;
    node->serial = range->serial;
    node->is_whole = range->is_whole;
    SET(node->member_of, 1 + set);
    link_in(set, node);
}

bool mt_range_set_cut_locked(enum mt_range_set set, uintptr_t start, uintptr_t end, uint64_t newest,
                             struct mt_mapped_range *piece)
{
    struct node *node = first_above(set, start, SIZE_MAX);
    while (node && GET(node->start) < end && node->serial > newest)
        node = first_above(set, GET(node->end), SIZE_MAX);
    if (!node || GET(node->start) >= end)
        return false;
    uintptr_t old_end = GET(node->end);
    bool keeps_head = GET(node->start)<start, keeps_tail = old_end> end;
    node->is_whole &= !keeps_head && !keeps_tail;
    *piece = (struct mt_mapped_range){MT_MAX(GET(node->start), start), MT_MIN(old_end, end), node->id,
                                      node->serial, node->is_whole};
    if (keeps_head) {
        if (keeps_tail)
            mt_range_set_add_locked(set,
                                    &(struct mt_mapped_range){end, old_end, node->id, node->serial, false});
        SET(node->end, start);
    } else if (keeps_tail) {
        SET(node->start, end);
    } else {
        link_out(set, node);
        vacate(node);
    }
    return true;
}

uint64_t mt_range_set_bytes_locked(enum mt_range_set set, uintptr_t start, uintptr_t end)
{
    uint64_t bytes = 0;
    for (const struct node *node = first_above(set, start, SIZE_MAX); node && GET(node->start) < end;
         node = first_above(set, GET(node->end), SIZE_MAX))
        bytes += MT_MIN(GET(node->end), end) - MT_MAX(GET(node->start), start);
    return bytes;
}

void mt_range_set_visit(enum mt_range_set set, bool (*visit)(uintptr_t start, uintptr_t end, void *context),
                        void *context)
{
    for (struct slab *slab = GET(slabs); slab; slab = slab->next) {
        for (struct node *node = slab->nodes; node < slab->nodes + NODES_PER_SLAB; node++) {
            uintptr_t start = GET(node->start), end = GET(node->end);
            bool is_sound = GET(node->member_of) == 1 + set && start == GET(node->start) && start < end;
            if (is_sound && !visit(start, end, context))
                return;
        }
    }
}

/* A child made without fork handlers can inherit an edit half done. The nodes are sound; the links are not.
 */
static void relink(void)
{
    vacant = NULL;
    vacant_count = 0;
    for (int set = 0; set < MT_RANGE_SET_COUNT; set++)
        SET(roots[set], NULL);
    for (struct slab *slab = GET(slabs); slab; slab = slab->next) {
        for (struct node *node = slab->nodes; node < slab->nodes + NODES_PER_SLAB; node++) {
            unsigned member_of = GET(node->member_of);
            if (member_of == VACANT ||
                mt_range_set_bytes_locked(member_of - 1, GET(node->start), GET(node->end)))
                vacate(node);
            else
                link_in(member_of - 1, node);
        }
    }
}

static void lock(void)
{
    uint32_t self = 1 + mt_tracer.number, seen = 0;
    for (unsigned tries = 0; (seen = holder) == self || !atomic_compare_exchange_weak(&holder, &seen, self);)
        if (++tries > SPINS)
            mt_nap(NAP_NS);
    SET(version, GET(version) | 1);
    if (seen)
        relink();
}

static void unlock(void)
{
    SET(version, GET(version) + 1);
    SET(holder, 0); /* hands the sets to the exchange in lock() */
}

static bool add_slab(void)
{
    struct slab *slab = mt_memory_map(sizeof *slab);
    if (!slab)
        return false;
    for (size_t i = 0; i < NODES_PER_SLAB; i++)
        vacate(&slab->nodes[i]);
    slab->next = GET(slabs);
    SET(slabs, slab);
    return true;
}

struct edit {
    void (*work)(void *);
    void *argument;
    bool is_done;
};

static void edit_on_private_stack(void *argument)
{
    struct edit *edit = argument;
    lock();
    edit->is_done = vacant_count >= MT_RANGE_SET_STEPS_PER_EDIT || add_slab();
    if (edit->is_done)
        edit->work(edit->argument);
    unlock();
}

bool mt_range_set_edit(void (*work)(void *), void *argument)
{
    struct edit edit = {work, argument, false};
    mt_private_stack_run(edit_on_private_stack, &edit);
    return edit.is_done;
}
