/* hotspot_layout.h: where HotSpot keeps what names a frame. libjvm.so describes its own structures for
 * debuggers, in the tables gHotSpotVMStructs and gHotSpotVMTypes, so only their meaning is known here. */
#pragma once

#include "arch/compiler.h"
#include "tracer/libc/loader.h"

/* Offsets of fields, addresses of static fields, and sizes. */
struct mt_hotspot_layout {
    int version;
    uintptr_t flags, flag_count, flag_bytes, flag_name, flag_value;
    uintptr_t java_heap, collections;
    uintptr_t interpreter, queue_start, queue_bytes;
    uintptr_t code_heaps, array_length, array_items;
    uintptr_t heap_memory, heap_segments, heap_segment_shift, space_start, space_end;
    uintptr_t block_bytes, block_is_used, blob_name;
    uintptr_t compiled_method, compile_id, call_sites, call_site_bytes, call_site_offset, call_site_scope;
    uintptr_t method_body, body_bytes, body_pool, body_flags, body_code_bytes, body_name;
    uintptr_t pool_bytes, pool_length, pool_class, pool_file, class_name, symbol_length, symbol_text;

    /* Up to version 21, compiled code is followed by its description. Later that is kept apart. */
    uintptr_t code_start, scopes_start, metadata_offset, call_sites_end;
    uintptr_t code_offset, scopes_offset, fixed_data, changing_data, relocation_bytes;
};

/* Returns false unless this is a version that is tested, and all that it needs was found. */
bool mt_hotspot_layout_read(const struct link_map *jvm, struct mt_hotspot_layout *layout);

/* Whether a -XX option is on. The layout must have been read. */
bool mt_hotspot_layout_flag(const struct mt_hotspot_layout *layout, const char *name);

static inline uintptr_t mt_hotspot_word(uintptr_t address)
{
    return *(const uintptr_t *)address;
}

static inline uint32_t mt_hotspot_int(uintptr_t address)
{
    return *(const uint32_t *)address;
}
