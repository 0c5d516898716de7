#include "tracer/interpreters/python_free_lists.h"

#include "tracer/interpreters/python_runtime.h"
#include "tracer/libc/exports.h"
#include "tracer/state/after_detach.h"
#include "tracer/state/after_fork.h"

enum kind { TUPLE, LIST, DICT, FLOAT, KIND_COUNT };

enum { MOST_TYPE_BYTES = 512, MOST_FLOATS = 100, MOST_KEYS = 80, MOST_SHIFT_BYTES = 64 };

typedef void destructor(void *);

/* A destructor recycles only objects of exactly its type, so a dying one is given the `twin`. That has the
 * real destructor, without which Python would not limit the recursion. */
static MT_KEPT_AFTER_DETACH struct {
    _Alignas(16) char twin[MOST_TYPE_BYTES];
    const char *type;
    destructor *real;
} kinds[KIND_COUNT];

/* Numbers and dicts' keys also die without a destructor, so their lists are emptied or closed. Their place
 * may differ in another build: nothing is written there until a dead object has been seen to arrive. */
static MT_KEPT_AFTER_DETACH char *(*owner_of_lists)(void);
static MT_KEPT_AFTER_DETACH destructor *free_object, *free_keys;
static MT_KEPT_AFTER_DETACH _Atomic bool are_floats_found, are_keys_found;
static MT_KEPT_AFTER_DETACH struct mt_python_layout layout[1];
static MT_KEPT_AFTER_DETACH _Atomic int shift_bytes; /* 3.14's patch releases have moved the lists */

/* The destructors have no gates: Python limits their recursion only if it finds its own in the type. Instead
 * they outlast a detach, which clears this, and then take themselves out. */
static _Atomic bool is_wanted;

MT_KEPT_AFTER_FORK(kinds, owner_of_lists, free_object, free_keys, are_floats_found, are_keys_found, layout,
                   shift_bytes, is_wanted);

static destructor destroy_tuple, destroy_list, destroy_dict, destroy_float;
static destructor *const wrappers[] = {destroy_tuple, destroy_list, destroy_dict, destroy_float};

/* Until 3.13. It takes no more once `count` is at the limit, and gives none while `first` is NULL. */
struct float_list {
    int count;
    void *first;
};

/* From 3.14. The one for ints follows that for floats. */
struct any_list {
    void *first;
    intptr_t count; /* -1 closes it */
};

#define FIELD(type, base, offset) (*(type *)((char *)(base) + (offset)))

static void free_chain(void **first, size_t link, destructor *release)
{
    for (void *dead; (dead = *first);) {
        *first = FIELD(void *, dead, link);
        release(dead);
    }
}

static void close_list(struct any_list *list, destructor *release)
{
    free_chain(&list->first, 0, release);
    list->count = -1;
}

static MT_COLD void withdraw(void)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (kinds[kind].type)
            __atomic_compare_exchange_n(&FIELD(destructor *, kinds[kind].type, layout->object.type_dealloc),
                                        &(destructor *){wrappers[kind]}, kinds[kind].real, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    if (layout->minor < 14 || (!are_floats_found && !are_keys_found))
        return;
    char *owner = owner_of_lists() + shift_bytes;
    struct any_list *floats = (void *)(owner + layout->free_lists.floats);
    struct any_list *closed[] = {floats, floats + 1, (void *)(owner + layout->free_lists.keys)};
    for (size_t i = 0; i < MT_COUNT(closed); i++)
        closed[i]->count = MT_MAX(closed[i]->count, 0);
}

/* Each full collection opens the older kind again. Every interpreter, or free thread, has lists of its own.
 */
static void close_lists(void)
{
    if (MT_UNLIKELY(!atomic_load_explicit(&is_wanted, memory_order_relaxed))) {
        withdraw();
        return;
    }
    if (!are_floats_found && !are_keys_found)
        return;
    char *owner = owner_of_lists() + shift_bytes;
    if (layout->minor >= 14) {
        struct any_list *floats = (void *)(owner + layout->free_lists.floats);
        if (floats->count < 0)
            return;
        close_list(floats, free_object);
        close_list(floats + 1, free_object);
        close_list((void *)(owner + layout->free_lists.keys), free_keys);
        if (mt_python_on_possible_start)
            mt_python_on_possible_start();
        return;
    }
    struct float_list *floats = (void *)(owner + layout->free_lists.floats);
    if (are_floats_found && floats->count >= 0 && (floats->first || floats->count < MOST_FLOATS)) {
        free_chain(&floats->first, layout->object.type, free_object);
        floats->count = MOST_FLOATS;
    }
    void **keys = (void **)(owner + layout->free_lists.keys);
    for (int *count = (int *)(owner + layout->free_lists.keys_count); are_keys_found && *count > 0;)
        free_keys(keys[--*count]);
}

/* From 3.14. Nothing else nearby can point to what has just died. */
static bool find_list(const void *dead, uint32_t expected_offset)
{
    const char *expected = owner_of_lists() + expected_offset;
    for (int shift = -MOST_SHIFT_BYTES; shift <= MOST_SHIFT_BYTES; shift += (int)sizeof dead)
        if (FIELD(void *, expected, shift) == dead) {
            shift_bytes = shift;
            return true;
        }
    return false;
}

static bool is_last_recycled(const void *keys)
{
    if (layout->minor >= 14)
        return find_list(keys, layout->free_lists.keys);
    const char *owner = owner_of_lists();
    void *const *list = (void *const *)(owner + layout->free_lists.keys);
    int count = FIELD(int, owner, layout->free_lists.keys_count);
    return count > 0 && count <= MOST_KEYS && list[count - 1] == keys;
}

/* A subtype in C may have inherited the wrapper. It gets what it would have had. */
static bool is_exactly(enum kind kind, void *object, destructor *wrapper)
{
    atomic_thread_fence(memory_order_acquire); /* Python has found the wrapper with a plain load */
    char *type = FIELD(char *, object, layout->object.type);
    if (MT_LIKELY(type == kinds[kind].type))
        return true;
    if (FIELD(destructor *, type, layout->object.type_dealloc) == wrapper)
        FIELD(destructor *, type, layout->object.type_dealloc) = kinds[kind].real;
    return false;
}

MT_INLINE void destroy_as_twin(enum kind kind, void *object, bool is_exact)
{
    if (is_exact)
        FIELD(char *, object, layout->object.type) = kinds[kind].twin;
    kinds[kind].real(object);
}

/* The empty tuple outlives its destructor. */
static void destroy_tuple(void *tuple)
{
    destroy_as_twin(TUPLE, tuple,
                    is_exactly(TUPLE, tuple, destroy_tuple) && FIELD(size_t, tuple, layout->object.size));
    close_lists();
}

static void destroy_list(void *list)
{
    destroy_as_twin(LIST, list, is_exactly(LIST, list, destroy_list));
}

static void destroy_dict(void *dict)
{
    const void *keys = FIELD(void *, dict, layout->free_lists.keys_in_dict);
    destroy_as_twin(DICT, dict, is_exactly(DICT, dict, destroy_dict));
    if (!are_keys_found && layout->free_lists.keys && is_last_recycled(keys))
        are_keys_found = true;
    close_lists();
}

static void destroy_float(void *number)
{
    if (!is_exactly(FLOAT, number, destroy_float)) {
        kinds[FLOAT].real(number);
        return;
    }
    if (are_floats_found || !layout->free_lists.floats) {
        free_object(number);
    } else {
        kinds[FLOAT].real(number);
        uint32_t list = layout->free_lists.floats;
        if (layout->minor >= 14 ? find_list(number, list)
                                : FIELD(struct float_list, owner_of_lists(), list).first == number)
            are_floats_found = true;
    }
    close_lists();
}

void mt_python_free_lists_bypass(void)
{
    static const char *const names[] = {"PyTuple_Type", "PyList_Type", "PyDict_Type", "PyFloat_Type"};
    const struct link_map *module = mt_python_runtime.module;
    *layout = mt_python_runtime.layout;
    is_wanted = true;
    are_floats_found = are_keys_found = false;
    owner_of_lists =
        mt_exports_find_in(module, layout->is_free_threaded ? "PyThreadState_Get" : "PyInterpreterState_Get");
    free_object = mt_exports_find_in(module, "PyObject_Free");
    free_keys = mt_exports_find_in(module, layout->minor >= 13 ? "PyMem_Free" : "PyObject_Free");
    for (enum kind kind = 0; kind < KIND_COUNT && owner_of_lists && free_object && free_keys; kind++) {
        const char *type = mt_exports_find_variable(module, names[kind]);
        destructor **slot = type ? &FIELD(destructor *, type, layout->object.type_dealloc) : NULL;
        if (!slot || *slot == wrappers[kind])
            continue;
        kinds[kind].type = type;
        kinds[kind].real = *slot;
        memcpy(kinds[kind].twin, type, MT_MIN(mt_exports_bytes_of(module, names[kind]), sizeof kinds->twin));
        __atomic_store_n(slot, wrappers[kind], __ATOMIC_RELEASE); /* publishes the rest to its callers */
    }
}
