#include "tracer/shortcut.h"

#include "tracer/memory.h"

enum { LARGE_BITS = 11, KEPT_BEFORE_LARGE = 2048, MOST_LARGE_TABLES = 4 };

static _Atomic unsigned large_tables;

void mt_shortcuts_init(struct mt_shortcuts *shortcuts)
{
    shortcuts->table = shortcuts->first;
    shortcuts->mask = MT_COUNT(shortcuts->first) - 1;
}

void mt_shortcuts_forget(struct mt_shortcuts *shortcuts)
{
    for (uint32_t i = 0; i <= shortcuts->mask; i++)
        shortcuts->table[i].slot = 0;
}

static MT_COLD void grow(struct mt_shortcuts *shortcuts)
{
    if (shortcuts->table != shortcuts->first || large_tables++ >= MOST_LARGE_TABLES)
        return;
    struct mt_shortcut *table = mt_memory_map(sizeof *table << LARGE_BITS);
    if (!table)
        return;
    shortcuts->table = table;
    atomic_signal_fence(memory_order_seq_cst); /* the mask must never outgrow the table */
    shortcuts->mask = (1 << LARGE_BITS) - 1;
}

void mt_shortcut_keep(struct mt_shortcuts *shortcuts, const struct mt_path *path,
                      const struct mt_remembered *outer)
{
    const struct mt_remembered *innermost = path->innermost;
    const struct mt_check *checks = path->checks + outer->check_count;
    unsigned count = (unsigned)(innermost->check_count - outer->check_count);
    uintptr_t distance = outer->slot - innermost->slot;
    if (innermost <= outer || count > MT_SHORTCUT_CHECKS || distance > UINT16_MAX * sizeof(uintptr_t))
        return;
    if (MT_UNLIKELY(++shortcuts->kept == KEPT_BEFORE_LARGE))
        grow(shortcuts);
    struct mt_shortcut *shortcut = mt_shortcut_for(shortcuts, innermost->slot, innermost->key);
    shortcut->slot = 0; /* a longjmp from a signal handler must not leave half of one */
    atomic_signal_fence(memory_order_seq_cst);
    shortcut->key = innermost->key;
    shortcut->bp = innermost->bp;
    shortcut->needs_bp = innermost->needs_bp;
    shortcut->node = innermost->node;
    shortcut->outer_bp = outer->bp;
    shortcut->outer_node = outer->node;
    shortcut->outer_words_out = (uint16_t)(distance / sizeof(uintptr_t));
    shortcut->outer_index = (uint16_t)(outer - path->frames);
    shortcut->check_count = (uint8_t)count;
    uintptr_t unfit = 0; /* a value that is no address, or a word that is not aligned or not in between */
    for (unsigned i = 0; i < count; i++) {
        uintptr_t bytes_out = (uintptr_t)checks[i].address - innermost->slot;
        unfit |= checks[i].value >> (64 - MT_SHORTCUT_VALUE_SHIFT) |
                 (bytes_out & ~(UINT16_MAX * sizeof(uintptr_t)));
        shortcut->checks[i] = checks[i].value << MT_SHORTCUT_VALUE_SHIFT | bytes_out / sizeof(uintptr_t);
    }
    atomic_signal_fence(memory_order_seq_cst);
    shortcut->slot = unfit ? 0 : innermost->slot;
}
