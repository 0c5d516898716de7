#include "tracer/jit/hotspot_layout.h"

#include "tracer/libc/exports.h"

#include <string.h>

enum { V17 = 1, V21 = 2, V25 = 4, ALL = V17 | V21 | V25 };

#define AT(member) offsetof(struct mt_hotspot_layout, member)

/* A row without a field stands for the type's size. */
static const struct row {
    const char *type, *field;
    uint16_t member, versions;
} rows[] = {
    {"JVMFlag", "flags", AT(flags), ALL},
    {"JVMFlag", "numFlags", AT(flag_count), ALL},
    {"JVMFlag", NULL, AT(flag_bytes), ALL},
    {"JVMFlag", "_name", AT(flag_name), ALL},
    {"JVMFlag", "_addr", AT(flag_value), ALL},
    {"Universe", "_collectedHeap", AT(java_heap), ALL},
    {"CollectedHeap", "_total_collections", AT(collections), ALL},
    {"AbstractInterpreter", "_code", AT(interpreter), ALL},
    {"StubQueue", "_stub_buffer", AT(queue_start), ALL},
    {"StubQueue", "_buffer_limit", AT(queue_bytes), ALL},
    {"CodeCache", "_heaps", AT(code_heaps), ALL},
    {"GrowableArrayBase", "_len", AT(array_length), ALL},
    {"GrowableArray<int>", "_data", AT(array_items), ALL},
    {"CodeHeap", "_memory", AT(heap_memory), ALL},
    {"CodeHeap", "_segmap", AT(heap_segments), ALL},
    {"CodeHeap", "_log2_segment_size", AT(heap_segment_shift), ALL},
    {"VirtualSpace", "_low", AT(space_start), ALL},
    {"VirtualSpace", "_high", AT(space_end), ALL},
    {"HeapBlock", NULL, AT(block_bytes), ALL},
    {"HeapBlock::Header", "_used", AT(block_is_used), ALL},
    {"CodeBlob", "_name", AT(blob_name), ALL},
    {"CompiledMethod", "_method", AT(compiled_method), V17 | V21},
    {"nmethod", "_method", AT(compiled_method), V25},
    {"nmethod", "_compile_id", AT(compile_id), ALL},
    {"nmethod", "_scopes_pcs_offset", AT(call_sites), ALL},
    {"PcDesc", NULL, AT(call_site_bytes), ALL},
    {"PcDesc", "_pc_offset", AT(call_site_offset), ALL},
    {"PcDesc", "_scope_decode_offset", AT(call_site_scope), ALL},
    {"Method", "_constMethod", AT(method_body), ALL},
    {"ConstMethod", NULL, AT(body_bytes), ALL},
    {"ConstMethod", "_constants", AT(body_pool), ALL},
    {"ConstMethod", "_flags", AT(body_flags), V17},
    {"ConstMethod", "_flags._flags", AT(body_flags), V21 | V25},
    {"ConstMethod", "_code_size", AT(body_code_bytes), ALL},
    {"ConstMethod", "_name_index", AT(body_name), ALL},
    {"ConstantPool", NULL, AT(pool_bytes), ALL},
    {"ConstantPool", "_length", AT(pool_length), ALL},
    {"ConstantPool", "_pool_holder", AT(pool_class), ALL},
    {"ConstantPool", "_source_file_name_index", AT(pool_file), ALL},
    {"Klass", "_name", AT(class_name), ALL},
    {"Symbol", "_length", AT(symbol_length), ALL},
    {"Symbol", "_body", AT(symbol_text), ALL},
    {"CodeBlob", "_code_begin", AT(code_start), V17 | V21},
    {"CompiledMethod", "_scopes_data_begin", AT(scopes_start), V17 | V21},
    {"nmethod", "_metadata_offset", AT(metadata_offset), V17 | V21},
    {"nmethod", "_dependencies_offset", AT(call_sites_end), V17 | V21},
    {"CodeBlob", "_code_offset", AT(code_offset), V25},
    {"nmethod", "_scopes_data_offset", AT(scopes_offset), V25},
    {"nmethod", "_immutable_data", AT(fixed_data), V25},
    {"CodeBlob", "_mutable_data", AT(changing_data), V25},
    {"CodeBlob", "_relocation_size", AT(relocation_bytes), V25},
};

/* One of the two tables, and where its entries have each column. */
struct table {
    uintptr_t first, stride, type, field, is_static, address, number;
};

static uintptr_t exported(const struct link_map *jvm, const char *name)
{
    const uintptr_t *word = mt_exports_find_in(jvm, name);
    return word ? *word : 0;
}

static const char *text_at(uintptr_t address)
{
    return (const char *)mt_hotspot_word(address);
}

static bool look_up(const struct table *table, const char *type, const char *field, uintptr_t *value)
{
    for (uintptr_t entry = table->first; entry && table->stride && text_at(entry + table->type);
         entry += table->stride) {
        if (strcmp(text_at(entry + table->type), type) != 0 ||
            (field && strcmp(text_at(entry + table->field), field) != 0))
            continue;
        bool is_static = field && mt_hotspot_int(entry + table->is_static);
        *value = mt_hotspot_word(entry + (is_static ? table->address : table->number));
        return true;
    }
    return false;
}

bool mt_hotspot_layout_read(const struct link_map *jvm, struct mt_hotspot_layout *layout)
{
    const struct table fields = {.first = exported(jvm, "gHotSpotVMStructs"),
                                 .stride = exported(jvm, "gHotSpotVMStructEntryArrayStride"),
                                 .type = exported(jvm, "gHotSpotVMStructEntryTypeNameOffset"),
                                 .field = exported(jvm, "gHotSpotVMStructEntryFieldNameOffset"),
                                 .is_static = exported(jvm, "gHotSpotVMStructEntryIsStaticOffset"),
                                 .address = exported(jvm, "gHotSpotVMStructEntryAddressOffset"),
                                 .number = exported(jvm, "gHotSpotVMStructEntryOffsetOffset")};
    const struct table types = {.first = exported(jvm, "gHotSpotVMTypes"),
                                .stride = exported(jvm, "gHotSpotVMTypeEntryArrayStride"),
                                .type = exported(jvm, "gHotSpotVMTypeEntryTypeNameOffset"),
                                .number = exported(jvm, "gHotSpotVMTypeEntrySizeOffset")};
    uintptr_t version;
    if (!look_up(&fields, "Abstract_VM_Version", "_vm_major_version", &version))
        return false;
    layout->version = (int)mt_hotspot_int(version);
    unsigned own = layout->version == 17   ? V17
                   : layout->version == 21 ? V21
                   : layout->version == 25 ? V25
                                           : 0;
    for (const struct row *row = rows; row < rows + MT_COUNT(rows); row++)
        if ((row->versions & own) && !look_up(row->field ? &fields : &types, row->type, row->field,
                                              (uintptr_t *)((char *)layout + row->member)))
            return false;
    return own;
}

bool mt_hotspot_layout_flag(const struct mt_hotspot_layout *layout, const char *name)
{
    uintptr_t flag = mt_hotspot_word(layout->flags);
    for (size_t left = mt_hotspot_word(layout->flag_count); left > 0; left--, flag += layout->flag_bytes)
        if (text_at(flag + layout->flag_name) && strcmp(text_at(flag + layout->flag_name), name) == 0)
            return *(const bool *)mt_hotspot_word(flag + layout->flag_value);
    return false;
}
