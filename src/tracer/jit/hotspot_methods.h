/* hotspot_methods.h: decodes HotSpot's descriptions of methods and of compiled code, for hotspot.c.
 * The kernel is asked before each read, so any address may be given. */
#pragma once

#include "tracer/jit/hotspot_layout.h"
#include "tracer/output/definitions.h"

/* A method, and the index of the bytecode that it is at, or -1. */
struct mt_java_call {
    uintptr_t method;
    int64_t index;
};

struct mt_java_name {
    struct mt_named_site site; /* points to the texts */
    char function[1024], file[512];
};

/* These return how many calls they found, innermost first. */
size_t mt_hotspot_interpreted_call(const struct mt_hotspot_layout *layout, uintptr_t method,
                                   uintptr_t bytecode, struct mt_java_call *call);
size_t mt_hotspot_compiled_calls(const struct mt_hotspot_layout *layout, uintptr_t blob, uintptr_t address,
                                 struct mt_java_call *calls, size_t room);

bool mt_hotspot_name_call(const struct mt_hotspot_layout *layout, struct mt_java_call call,
                          struct mt_java_name *name);

/* Returns false if the blob is a method's. */
bool mt_hotspot_name_stub(const struct mt_hotspot_layout *layout, uintptr_t blob, struct mt_java_name *name);
