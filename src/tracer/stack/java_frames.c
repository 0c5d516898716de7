#include "tracer/stack/java_frames.h"

#include "arch/cpu.h"
#include "tracer/jit/hotspot.h"
#include "tracer/stack/lossy_map.h"
#include "tracer/stack/named_sites.h"
#include "tracer/state/after_fork.h"

enum { FIRST_BITS = 10, MOST_BITS = 18, HAS_MORE = 1 };

/* From a frame and a method's place in it, to site << 32 | the frame's version << 1 | HAS_MORE. */
static struct mt_lossy_map cache;

MT_KEPT_AFTER_FORK(cache);

struct methods {
    struct mt_stream *definitions;
    uint32_t count, sites[MT_MOST_INLINED_METHODS];
};

static uint64_t key_of(const struct mt_java_frame *frame, uint32_t place)
{
    return ((frame->bytecode ? frame->bytecode : frame->address) ^ frame->method * MT_GOLDEN) +
           ((uint64_t)place << MT_ADDRESS_BITS);
}

static bool recall(const struct mt_java_frame *frame, struct methods *methods)
{
    mt_lossy_map_table table = mt_lossy_map_current(&cache);
    for (methods->count = 0; table && methods->count < MT_COUNT(methods->sites);) {
        uint64_t value = mt_lossy_map_get(table, key_of(frame, methods->count));
        if (!value || ((uint32_t)value & ~(uint32_t)HAS_MORE) != frame->version << 1)
            return false;
        methods->sites[methods->count++] = (uint32_t)(value >> 32);
        if (!(value & HAS_MORE))
            return true;
    }
    return false;
}

static void add_method(const struct mt_named_site *site, void *context)
{
    struct methods *methods = context;
    uint32_t id = mt_named_sites_id(methods->definitions, site);
    if (id)
        methods->sites[methods->count++] = id;
}

static void learn(const struct mt_java_frame *frame, uint32_t unnamed_site, struct methods *methods)
{
    bool has_memory = cache.table ||
                      (mt_named_sites_start() == 0 && mt_lossy_map_start(&cache, FIRST_BITS, MOST_BITS) == 0);
    methods->count = 0;
    if (has_memory)
        mt_hotspot_describe(frame, add_method, methods);
    if (!methods->count)
        methods->sites[methods->count++] = unnamed_site;
    for (uint32_t i = 0; has_memory && !methods->definitions->orphaned && i < methods->count; i++)
        mt_lossy_map_put(&cache, key_of(frame, i),
                         (uint64_t)methods->sites[i] << 32 | frame->version << 1 | (i + 1 < methods->count));
}

uint32_t mt_java_frames_name(struct mt_walked *walked, uint32_t room, struct mt_stream *definitions)
{
    const struct mt_walked machine = *walked;
    struct mt_java_frame frame = {.address = machine.key, .bp = machine.bp};
    if (!mt_hotspot_identify(&frame, machine.slot))
        return 1;
    struct methods methods;
    methods.definitions = definitions;
    if (!recall(&frame, &methods)) {
        if (!definitions)
            return 0;
        learn(&frame, mt_walked_site_id(&machine), &methods);
    }
    uint32_t count = MT_MIN(methods.count, room);
    for (uint32_t i = 0; i < count; i++) {
        walked[i] = machine;
        walked[i].site = (uint64_t)methods.sites[i] << 32 | (uint32_t)machine.site;
    }
    return count;
}
