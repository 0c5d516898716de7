/* hotspot.h: names the frames of Java methods, from the JVM's own structures.
 *
 * HotSpot's perf map would not do. It is written only at exit, lacks code that was freed by then, and names
 * neither interpreted nor inlined methods. Nothing here calls into the JVM. What a frame refers to cannot be
 * freed while the frame is on this thread's stack. */
#pragma once

#include "tracer/libc/loader.h"
#include "tracer/output/definitions.h"

/* Call when a module reads JAVA_TOOL_OPTIONS, which a JVM does before it generates any code. Returns the
 * value to give it: under the option `jit`, with the option that keeps frame pointers in front. */
const char *mt_hotspot_start(const struct link_map *module, const char *options);

/* MT_RUNTIME_OTHER if there is no JVM. Call only once there is generated code: its options are then set. */
enum mt_runtime mt_hotspot_runtime(void);

struct mt_java_frame {
    uintptr_t address, bp;
    uintptr_t method, bytecode; /* of an interpreted frame */
    uintptr_t blob;             /* of any other: the header of its code */
    uint32_t version;           /* changes whenever the same addresses could stand for other methods */
};

/* Fills in the rest from `address` and `bp`. The stack must be readable from `slot` up to `bp`. Returns false
 * if the code is not the JVM's. The runtime must be MT_RUNTIME_JAVA. */
bool mt_hotspot_identify(struct mt_java_frame *frame, uintptr_t slot);

enum { MT_MOST_INLINED_METHODS = 64 };

/* Visits the frame's methods, innermost first; none if they cannot be told. Must run on the private stack. */
void mt_hotspot_describe(const struct mt_java_frame *frame,
                         void (*visit)(const struct mt_named_site *site, void *context), void *context);
