#include "tracer/events/names.h"

#include "tracer/events/writer.h"
#include "tracer/os/memory.h"
#include "tracer/output/definitions.h"
#include "tracer/state/after_fork.h"

enum { LISTS = 1024 };

/* Lists only grow, at the head, so all threads agree on a name's id. */
struct name {
    struct name *next;
    uint32_t id;
    char text[MT_MAX_NAME_BYTES + 1];
};

static _Atomic(struct name *) lists[LISTS];
static _Atomic uint32_t pools[MT_MOST_POOLS];

/* A child refers to its parent's definitions. */
MT_KEPT_AFTER_FORK(lists, pools, current);

static uint32_t search(const struct name *name, const char *text)
{
    while (name && strncmp(name->text, text, MT_MAX_NAME_BYTES) != 0)
        name = name->next;
    return name ? name->id : 0;
}

static struct name *new_name(void)
{
    enum { NAMES_AT_ONCE = 1024 };
    static _Atomic(struct stock {
        _Atomic size_t used;
        struct name names[NAMES_AT_ONCE];
    } *) current;
    struct stock *stock = current;
    size_t index = stock ? stock->used++ : NAMES_AT_ONCE;
    if (index < NAMES_AT_ONCE)
        return &stock->names[index];
    stock = mt_memory_map(sizeof *stock);
    if (!stock)
        return NULL;
    stock->used = 1;
    current = stock;
    return stock->names;
}

uint32_t mt_names_id(const char *text)
{
    size_t length = strnlen(text, MT_MAX_NAME_BYTES);
    _Atomic(struct name *) *list = &lists[mt_crc(MT_CRC_SEED, text, length) % LISTS];
    struct name *head = *list;
    uint32_t id = search(head, text);
    struct mt_writer *writer = id ? NULL : mt_writer_enter(&writer);
    if (!writer)
        return id;
    id = mt_define_name(&writer->definitions, text);
    mt_writer_leave(writer);
    struct name *name = id ? new_name() : NULL;
    if (!name)
        return 0;
    memcpy(name->text, text, length);
    name->id = id;
    for (name->next = head; !atomic_compare_exchange_strong(list, &name->next, name);) {
        uint32_t rival = search(name->next, text);
        if (rival)
            return rival;
    }
    return id;
}

unsigned mt_names_pool_number(uint32_t id)
{
    for (unsigned i = 0; i < MT_MOST_POOLS; i++) {
        uint32_t holder = pools[i];
        if (holder == id ||
            (!holder && (atomic_compare_exchange_strong(&pools[i], &holder, id) || holder == id)))
            return i + 1;
    }
    return 0;
}
