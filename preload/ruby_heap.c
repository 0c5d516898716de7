/* ruby_heap.c: the VM tells a hook of each object that it makes or sweeps. It says nothing of those that it
 * moves, but it lets an object of ours update its references afterwards. */
#include "ruby_heap.h"

#include "common/page_size.h"
#include "hook.h"
#include "tracer/interpreters/ruby.h"
#include "tracer/libc/exports.h"
#include "tracer/live/live.h"
#include "tracer/os/memory.h"
#include "tracer/state/after_fork.h"

#include <sys/mman.h>

enum { EVENT_NEW = 0x100000, EVENT_FREE = 0x200000, HOOK_IS_SAFE = 1, HOOK_IS_RAW = 4, ONLY_SLOT_BYTES = 40 };

typedef void hook_fn(mt_ruby_value data, void *event);

struct data_type {
    const char *name;
    void (*mark)(void *), (*free)(void *), (*measure)(void *), (*follow_moves)(void *);
    const void *unused[12];
};

static mt_ruby_value (*object_of)(void *event), (*new_place_of)(mt_ruby_value object);
static size_t (*slot_bytes_of)(mt_ruby_value object); /* from 3.2 */
static bool is_recording;

MT_KEPT_AFTER_FORK(object_of, new_place_of, slot_bytes_of, is_recording);

static MT_NOINLINE void record(mt_ruby_value object, size_t bytes)
{
    if (is_recording)
        mt_record_object(MT_HEAP_RUBY, (void *)object, bytes, MT_ORIGIN(), 0);
    mt_keep_frame(NULL);
}

static void on_new(mt_ruby_value unused, void *event)
{
    (void)unused;
    mt_ruby_value object = object_of(event);
    size_t bytes = slot_bytes_of ? slot_bytes_of(object) : ONLY_SLOT_BYTES;
    if (!mt_sampler_skips(bytes))
        record(object, bytes);
}

static void on_free(mt_ruby_value unused, void *event)
{
    (void)unused;
    void *object = (void *)object_of(event);
    if (mt_free_filter_may_hold(object) && is_recording)
        mt_record_free_object(object);
}

/* An object that another Ractor has swept is still in the table, and its page may be gone. */
static bool follow_move(uintptr_t key, const struct mt_live_block *block, void *context)
{
    (void)block;
    uintptr_t *readable_page = context;
    mt_ruby_value object = key ^ MT_LIVE_OBJECT;
    if (key >> MT_ADDRESS_BITS != 1 ||
        (mt_page_round_down(object) != *readable_page && !mt_memory_is_readable(object)))
        return true;
    *readable_page = mt_page_round_down(object);
    if (new_place_of(object) != object)
        mt_record_move_object((void *)object, (void *)new_place_of(object));
    return true;
}

static void follow_moves(void *unused)
{
    (void)unused;
    if (is_recording)
        mt_live_visit(follow_move, &(uintptr_t){0});
}

void mt_ruby_heap_start(void)
{
    static const struct data_type follower = {"memtrace", .follow_moves = follow_moves};
    const struct link_map *ruby = mt_ruby_runtime.module;
    void (*add_hook)(hook_fn *, unsigned events, mt_ruby_value, int flags) =
        mt_exports_find_in(ruby, "rb_add_event_hook2");
    mt_ruby_value (*wrap)(mt_ruby_value class, const void *data, const struct data_type *) =
        mt_exports_find_in(ruby, "rb_data_typed_object_wrap");
    void (*keep)(mt_ruby_value) = mt_exports_find_in(ruby, "rb_gc_register_mark_object");
    object_of = mt_exports_find_in(ruby, "rb_tracearg_object");
    new_place_of = mt_exports_find_in(ruby, "rb_gc_location");
    slot_bytes_of = mt_exports_find_in(ruby, "rb_gc_obj_slot_size");
    if (!add_hook || !wrap || !keep || !object_of || !new_place_of ||
        (!slot_bytes_of && mt_ruby_runtime.version > 31))
        return;
    keep(wrap(0, &follower, &follower));
    add_hook(on_new, EVENT_NEW, 0, HOOK_IS_SAFE | HOOK_IS_RAW);
    add_hook(on_free, EVENT_FREE, 0, HOOK_IS_SAFE | HOOK_IS_RAW);
    is_recording = mt_ruby_runtime.has_objects = true;
}

void mt_ruby_heap_stop(void)
{
    is_recording = false;
}

/* A page of objects is mapped at twice its size, and trimmed until it is aligned. */
bool mt_ruby_heap_has_mapping(const struct link_map *module, size_t bytes, int protection)
{
    return is_recording && module == mt_ruby_runtime.module && protection == (PROT_READ | PROT_WRITE) &&
           bytes == (size_t)2 * (mt_ruby_runtime.version == 31 ? 16 << 10 : 64 << 10);
}
