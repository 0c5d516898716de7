/* ruby_frames.c: lists the calling thread's frames, as that version's `caller_locations` would. */
#include "tracer/interpreters/ruby.h"

#include "tracer/stack/sites.h"
#include "tracer/state/tracer.h"

static const struct mt_ruby_runtime *const runtime = &mt_ruby_runtime;

/* The start of a fiber's execution context. Its frames grow down from the end of its stack. */
struct context {
    const uintptr_t *stack;
    size_t stack_words;
    const struct mt_ruby_frame *innermost;
    const void *unused[3], *thread;
};

enum { ENVIRONMENT_IS_OUTERMOST = 2, INTERNAL_KIND_SHIFT = 12, SPECIAL_VARIABLES = 2, METHOD_ENTRY = 6 };

static bool is_internal(mt_ruby_value value, unsigned kind)
{
    return mt_ruby_type(value) == MT_RUBY_INTERNAL &&
           (((const struct mt_ruby_object *)value)->flags >> INTERNAL_KIND_SHIFT & 0xf) == kind;
}

const struct mt_ruby_method *mt_ruby_method_of(const struct mt_ruby_frame *frame)
{
    const uintptr_t *environment = frame->environment;
    while (!(environment[0] & ENVIRONMENT_IS_OUTERMOST) && !is_internal(environment[-2], METHOD_ENTRY))
        environment = (const uintptr_t *)(environment[-1] & ~(uintptr_t)3);
    mt_ruby_value method = environment[-2];
    if (is_internal(method, SPECIAL_VARIABLES)) /* once $~ is set, they stand in its place */
        method = ((const mt_ruby_value *)method)[1];
    return is_internal(method, METHOD_ENTRY) ? (const struct mt_ruby_method *)method : NULL;
}

/* NULL unless the links back to the thread prove the layout. */
static const struct context *current_context(void)
{
    enum { DATA_WORD = 4, SELF_WORD = 2 };
    mt_ruby_value object = runtime->current_thread();
    const uintptr_t *thread = mt_ruby_type(object) ? ((const uintptr_t *const *)object)[DATA_WORD] : NULL;
    if (!thread || thread[SELF_WORD] != object)
        return NULL;
    const struct context *context = (const struct context *)thread[runtime->version == 31 ? 5 : 6];
    return context && context->thread == thread && context->stack && context->innermost ? context : NULL;
}

static bool starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* 4.0 shows all of Ruby's own Ruby code as if it were C. 3.4 does so for the loops that YJIT has in Ruby. */
static bool is_shown_as_c(const struct mt_ruby_frame *frame)
{
    const char *path = runtime->version >= 34 ? mt_ruby_text(runtime->path(frame->code)) : NULL;
    if (!path || *path != '<' || runtime->version >= 40)
        return starts_with(path, "<internal:");
    const char *name =
        starts_with(path, "<internal:array>") ? mt_ruby_text(runtime->label(frame->code)) : NULL;
    return name && (strcmp(name, "each") == 0 || strcmp(name, "map") == 0 || strcmp(name, "select") == 0);
}

static void show_as(struct mt_interpreted *frame, enum mt_ruby_showing showing)
{
    frame->handle = (const void *)(((uintptr_t)frame->handle & ~(uintptr_t)MT_RUBY_SHOWING_MASK) | showing);
    frame->key = mt_ruby_key(frame->key, showing);
}

static uint32_t list(const struct context *context, struct mt_interpreted *frames, uint32_t capacity)
{
    const void *end = context->stack + context->stack_words;
    uint64_t epoch = mt_ruby_epoch() * MT_GOLDEN;
    struct mt_interpreted *next = frames, *unplaced = frames;
    bool is_rescuing = false;
    /* The outermost only stands for the thread. */
    for (const struct mt_ruby_frame *frame = context->innermost, *caller;
         (const void *)(caller = mt_ruby_frame_caller(frame)) < end && next < frames + capacity;
         frame = caller) {
        bool is_in_c = mt_ruby_frame_kind(frame) == MT_RUBY_FRAME_IN_C;
        if (!is_in_c && !(frame->code && frame->pc))
            continue;
        uint64_t key =
            is_in_c || runtime->version >= 34 ? (uintptr_t)mt_ruby_method_of(frame) + epoch : epoch;
        if (!is_in_c)
            key = mt_ruby_key(mt_ruby_key(key, frame->code), (uintptr_t)frame->pc);
        *next = (struct mt_interpreted){key, frame->environment[0] & MT_RUBY_FRAME_ENTERS_VM, {frame}};
        if (is_rescuing) { /* from 3.4, a rescue clause takes the place of its method */
            show_as(next, MT_RUBY_LEFT_OUT);
        } else if (is_in_c || is_shown_as_c(frame)) {
            for (; !is_in_c && runtime->version >= 40 && unplaced < next; unplaced++)
                show_as(unplaced, MT_RUBY_LEFT_OUT); /* what Ruby's own code calls is its own business */
            show_as(next, MT_RUBY_SHOWN_AT_CALLER);
        } else {
            for (; unplaced < next; unplaced++)
                unplaced->key = mt_ruby_key(unplaced->key, key);
            unplaced++;
        }
        unplaced += is_rescuing && unplaced == next;
        is_rescuing = runtime->version >= 34 && mt_ruby_frame_kind(frame) == MT_RUBY_FRAME_RESCUE;
        next++;
    }
    /* These have no caller to take a line from. */
    for (; unplaced < next; unplaced++)
        show_as(unplaced, (uintptr_t)unplaced->handle & 2 ? MT_RUBY_LEFT_OUT : MT_RUBY_SHOWN);
    return (uint32_t)(next - frames);
}

static uint32_t mark(struct mt_interpreted *frames, const char *text)
{
    *frames =
        (struct mt_interpreted){(uintptr_t)text * MT_GOLDEN, MT_ANCHOR_OUTERMOST, {text + MT_RUBY_MARKER}};
    return 1;
}

uint32_t mt_ruby_read(const struct mt_native_frames *native, struct mt_interpreted *frames, uint32_t capacity)
{
    static _Alignas(4) const char during_gc[] = "[during GC]", without_gvl[] = "[without the GVL]";
    /* Ruby's functions read thread-local data, which is what the loader may be allocating for. */
    uintptr_t caller = native->frames[native->count].key & MT_KEY_ADDRESS_MASK;
    if (caller - mt_tracer.loader_start < mt_tracer.loader_bytes || !mt_ruby_may_be_running(native) ||
        !runtime->is_ruby_thread())
        return 0;
    if (!runtime->has_gvl())
        return mark(frames, without_gvl);
    if (runtime->is_during_gc())
        return mark(frames, during_gc);
    const struct context *context = current_context();
    return context ? list(context, frames, capacity) : 0;
}
