#include "tracer/stack/recent_stacks.h"

#include "tracer/os/memory.h"
#include "tracer/state/after_fork.h"

enum { LARGE_BITS = 11, KEPT_BEFORE_LARGE = 2048, MOST_LARGE_TABLES = 4, MOST_SHALLOW_CHECKS = 24 };

static _Atomic unsigned large_tables;

MT_KEPT_AFTER_FORK(large_tables);

void mt_recent_stacks_init(struct mt_recent_stacks *recent_stacks)
{
    recent_stacks->table = recent_stacks->first;
    recent_stacks->mask = MT_COUNT(recent_stacks->first) - 1;
}

void mt_recent_stacks_forget(struct mt_recent_stacks *recent_stacks)
{
    for (uint32_t i = 0; i <= recent_stacks->mask; i++)
        recent_stacks->table[i].slot = 0;
}

static MT_COLD void grow(struct mt_recent_stacks *recent_stacks)
{
    if (recent_stacks->table != recent_stacks->first || large_tables++ >= MOST_LARGE_TABLES)
        return;
    struct mt_recent_stack *table = mt_memory_map(sizeof *table << LARGE_BITS);
    if (!table)
        return;
    recent_stacks->table = table;
    atomic_signal_fence(memory_order_seq_cst); /* the mask must never outgrow the table */
    recent_stacks->mask = (1 << LARGE_BITS) - 1;
}

void mt_recent_stacks_keep(struct mt_recent_stacks *recent_stacks, const struct mt_last_stack *last_stack,
                           const struct mt_remembered *outer)
{
    const struct mt_remembered *innermost = last_stack->innermost;
    bool is_shallow = innermost->check_count <= MOST_SHALLOW_CHECKS;
    /* A frame further out stays remembered for longer. */
    while (is_shallow && outer > last_stack->frames + 1 &&
           innermost->check_count - outer[-1].check_count <= MT_RECENT_STACK_CHECKS)
        outer--;
    const struct mt_check *checks = last_stack->checks + outer->check_count;
    unsigned count = (unsigned)(innermost->check_count - outer->check_count);
    uintptr_t distance = outer->slot - innermost->slot;
    if (innermost <= outer || count > MT_RECENT_STACK_CHECKS || distance > UINT16_MAX * sizeof(uintptr_t))
        return;
    if (MT_UNLIKELY(++recent_stacks->kept == KEPT_BEFORE_LARGE))
        grow(recent_stacks);
    struct mt_recent_stack *recent = mt_recent_stacks_slot(recent_stacks, innermost->slot, innermost->key);
    if (is_shallow && recent->slot == innermost->slot && recent->key == innermost->key &&
        recent->node != innermost->node)
        recent = mt_recent_stacks_second_slot(recent_stacks, innermost->slot, innermost->key);
    recent->slot = 0; /* a longjmp from a signal handler must not leave half of one */
    atomic_signal_fence(memory_order_seq_cst);
    recent->key = innermost->key;
    recent->bp = innermost->bp;
    recent->needs_bp = innermost->needs_bp;
    recent->is_shallow = is_shallow;
    recent->node = innermost->node;
    recent->outer_bp = outer->bp;
    recent->outer_node = outer->node;
    recent->outer_words_out = (uint16_t)(distance / sizeof(uintptr_t));
    recent->outer_index = (uint16_t)(outer - last_stack->frames);
    recent->check_count = (uint8_t)count;
    uintptr_t unfit = 0; /* a value that is no address, or a word that is not aligned or not in between */
    for (unsigned i = 0; i < count; i++) {
        uintptr_t bytes_out = (uintptr_t)checks[i].address - innermost->slot;
        unfit |= checks[i].value >> (64 - MT_RECENT_STACK_VALUE_SHIFT) |
                 (bytes_out & ~(UINT16_MAX * sizeof(uintptr_t)));
        recent->checks[i] = checks[i].value << MT_RECENT_STACK_VALUE_SHIFT | bytes_out / sizeof(uintptr_t);
    }
    atomic_signal_fence(memory_order_seq_cst);
    recent->slot = unfit ? 0 : innermost->slot;
}
