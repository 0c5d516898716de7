#include "tracer/interpreters/interpreters.h"

#include "tracer/events/events.h"
#include "tracer/interpreters/python.h"
#include "tracer/interpreters/ruby.h"
#include "tracer/libc/exports.h"
#include "tracer/os/private_stack.h"
#include "tracer/os/proc_maps.h"
#include "tracer/stack/stack_tree.h"
#include "tracer/state/after_fork.h"

/* Keys of code that is gone stay until others take their places, so the table is small. */
enum { FIRST_BITS = 10, MOST_BITS = 16 };

static const struct mt_interpreter *const interpreters[] = {&mt_python, &mt_ruby};

_Atomic unsigned mt_interpreters_in_use;

/* Of each language only the first interpreter is read. */
static _Atomic(const struct link_map *) adopted[MT_COUNT(interpreters)];
static uintptr_t adopted_starts[MT_COUNT(interpreters)];

static struct mt_lossy_map sites; /* from a frame's key to its site */

MT_KEPT_AFTER_FORK(mt_interpreters_in_use, adopted, adopted_starts, sites);

bool mt_interpreters_is_program(const char *name)
{
    char path[PATH_MAX];
    mt_proc_maps_module_path(mt_loader_executable(), path);
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, name, strlen(name)) == 0;
}

static void look_at(const struct mt_loaded_span *module, struct mt_module_facts *facts)
{
    for (size_t i = 0; i < MT_COUNT(interpreters); i++) {
        const struct link_map *first = NULL;
        enum mt_recognition found = interpreters[i]->recognize(module, false, facts->version);
        if (found == MT_NO_INTERPRETER)
            continue;
        facts->language = interpreters[i]->language;
        if (found == MT_UNKNOWN_VERSION || mt_named_sites_start() < 0 ||
            mt_lossy_map_start(&sites, FIRST_BITS, MOST_BITS) < 0)
            return;
        if (atomic_compare_exchange_strong(&adopted[i], &first, module->module)) {
            interpreters[i]->recognize(module, true, facts->version);
            adopted_starts[i] = module->start;
            mt_interpreters_in_use |= 1U << i;
        }
        facts->flags |= adopted[i] == module->module ? MT_MODULE_FRAMES_READ : 0;
        return;
    }
}

void mt_interpreters_start(void)
{
    if (mt_tracer.config.interpreters && mt_tracer.config.mode != MT_MODE_CUSTOM)
        mt_modules_on_new = look_at;
}

static void define_on_private_stack(void *module)
{
    struct mt_writer *writer = mt_writer_enter(&writer);
    if (!writer)
        return;
    mt_modules_find(&writer->definitions, (uintptr_t)((const struct link_map *)module)->l_ld,
                    &(struct mt_loaded){0});
    mt_writer_leave(writer);
}

void mt_interpreters_meet(const struct link_map *module)
{
    if (mt_modules_on_new && module && mt_tracer_is_tracing())
        mt_private_stack_run(define_on_private_stack, (void *)module);
}

void mt_interpreters_forget(const struct mt_loaded *module)
{
    for (size_t i = 0; i < MT_COUNT(interpreters); i++) {
        if (mt_interpreters_in_use >> i & 1 &&
            adopted_starts[i] - module->start < module->end - module->start) {
            mt_interpreters_in_use &= ~(1U << i);
            adopted[i] = NULL;
            mt_lossy_map_clear(&sites);
        }
    }
}

struct reading {
    const struct mt_interpreter *interpreter;
    struct mt_interpreter_scratch scratch;
};

static uint32_t keep_site(const struct mt_stream *definitions, uint64_t key, uint32_t site)
{
    if (site && !definitions->orphaned)
        mt_lossy_map_put(&sites, key, site);
    return site;
}

static MT_NOINLINE uint32_t learn_site(struct mt_stream *definitions, const struct mt_interpreted *frame,
                                       struct reading *reading)
{
    struct mt_named_site named = {.language = reading->interpreter->language};
    uint32_t site = reading->interpreter->describe(frame, &reading->scratch, &named) == MT_FRAME_HIDDEN
                        ? MT_HIDDEN_SITE
                        : mt_named_sites_id(definitions, &named);
    return keep_site(definitions, frame->key, site);
}

static uint32_t find_site(struct mt_stream *definitions, const struct mt_interpreted *frame, void *reading)
{
    uint32_t site = (uint32_t)mt_lossy_map_get(mt_lossy_map_current(&sites), frame->key);
    return MT_LIKELY(site) ? site : learn_site(definitions, frame, reading);
}

uint32_t mt_interpreters_walk(struct mt_writer *writer, const struct mt_origin *origin, enum mt_entry entry)
{
    if (MT_UNLIKELY(!writer->mixed_stack))
        writer->mixed_stack = mt_mixed_stack_new(writer->last_stack.capacity, sizeof(struct reading));
    struct mt_mixed_stack *stack = writer->mixed_stack;
    if (MT_UNLIKELY(!stack))
        return mt_walk(&writer->last_stack, &writer->recent_stacks, &writer->definitions, origin, entry);
    struct mt_native_frames native = mt_walk_frames(&stack->native, &writer->definitions, origin, entry);
    if (MT_UNLIKELY(!native.count)) {
        mt_mixed_stack_forget(stack);
        return 0;
    }
    /* Pairs with the change in look_at(), which publishes what the interpreter's module has set up. */
    unsigned in_use = atomic_load_explicit(&mt_interpreters_in_use, memory_order_acquire);
    uint32_t count = 0;
    for (size_t i = 0; i < MT_COUNT(interpreters) && !count; i++) {
        ((struct reading *)stack->scratch)->interpreter = interpreters[i];
        if (in_use >> i & 1)
            count = interpreters[i]->read(&native, stack->read, stack->native.capacity);
    }
    const struct mt_interpreter *interpreter = ((struct reading *)stack->scratch)->interpreter;
    if (!count || !interpreter->anchor)
        return mt_mixed_stack_node(stack, &writer->definitions, native, count, find_site);
    uint64_t hash;
    uint32_t node = mt_mixed_stack_recall(stack, &native, count, &hash);
    if (node)
        return node;
    bool is_lasting = interpreter->anchor(&native, stack->read, count);
    node = mt_mixed_stack_node(stack, &writer->definitions, native, count, find_site);
    if (is_lasting)
        mt_mixed_stack_keep(stack, hash, node);
    return node;
}

uint32_t mt_interpreters_add_class(struct mt_writer *writer, uint32_t node, const void *object)
{
    struct mt_stream *definitions = &writer->definitions;
    uint64_t key = mt_ruby_class_key((mt_ruby_value)object);
    uint32_t site = (uint32_t)mt_lossy_map_get(mt_lossy_map_current(&sites), key);
    if (MT_UNLIKELY(!site) && writer->mixed_stack) {
        struct mt_named_site named;
        mt_ruby_describe_class((mt_ruby_value)object,
                               &((struct reading *)writer->mixed_stack->scratch)->scratch, &named);
        site = keep_site(definitions, key, mt_named_sites_id(definitions, &named));
    }
    uint32_t child = site ? mt_stack_tree_child(node, site) : 0;
    if (child || !site)
        return child;
    return (mt_stack_tree_is_full() ? mt_stack_tree_find_segment : mt_stack_tree_add)(definitions, node,
                                                                                      &site, 1);
}

void mt_interpreters_before_resize(const struct mt_origin *origin, enum mt_entry entry)
{
    struct mt_writer *writer =
        mt_tracer_is_tracing() && mt_ruby_runtime.module ? mt_writer_enter(origin) : NULL;
    if (!writer)
        return;
    if (mt_events_ready(writer) && !writer->paused)
        mt_interpreters_walk(writer, origin, entry);
    mt_writer_leave(writer);
}
