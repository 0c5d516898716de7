/* slot_list.h: a short list of keys with a value each, which threads add to and remove from without locks.
 * Setting a slot's key claims it, and clearing the key gives it up. A zeroed list is empty. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { MT_MOST_SLOTS = 1 << 16 };

struct mt_slot_list {
    _Atomic size_t count; /* no slot from here on has ever been used */
    struct mt_slot {
        _Atomic uintptr_t key, value;
    } slots[MT_MOST_SLOTS];
};

/* `key` is not 0. The value is set after the key, so a reader may see it still 0. NULL if the list is full.
 */
static inline struct mt_slot *mt_slot_list_add(struct mt_slot_list *list, uintptr_t key, uintptr_t value)
{
    for (size_t i = 0; i < MT_MOST_SLOTS; i++) {
        struct mt_slot *slot = &list->slots[i];
        uintptr_t vacant = 0;
        if (slot->key || !atomic_compare_exchange_strong(&slot->key, &vacant, key))
            continue;
        slot->value = value;
        size_t count = list->count;
        while (count <= i && !atomic_compare_exchange_weak(&list->count, &count, i + 1)) {
        }
        return slot;
    }
    return NULL;
}

/* The first slot with this key, or NULL. */
static inline struct mt_slot *mt_slot_list_find(struct mt_slot_list *list, uintptr_t key)
{
    for (size_t i = 0, count = list->count; i < count; i++)
        if (list->slots[i].key == key)
            return &list->slots[i];
    return NULL;
}

/* Removes one slot that has both this key and this value, which is not 0. */
static inline void mt_slot_list_remove(struct mt_slot_list *list, uintptr_t key, uintptr_t value)
{
    for (struct mt_slot *slot = list->slots, *end = slot + list->count; slot < end; slot++) {
        uintptr_t expected = value;
        if (slot->key == key && atomic_compare_exchange_strong(&slot->value, &expected, 0)) {
            slot->key = 0;
            return;
        }
    }
}
