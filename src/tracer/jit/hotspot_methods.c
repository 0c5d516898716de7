#include "tracer/jit/hotspot_methods.h"

#include "common/line.h"
#include "common/page_size.h"
#include "tracer/os/memory.h"

enum { HAS_LINE_TABLE = 1, LONG_LINE_ENTRY = 0xff, MOST_LINE_ENTRIES = 1 << 16, LAST_JOINED_VERSION = 21 };

/* Reads on through memory, asking once for each page. What cannot be read is zeros. */
struct reader {
    uintptr_t at, readable_end;
    bool skips_zero; /* its numbers have no zero byte, as from version 21 on */
};

static uint8_t take_byte(struct reader *reader)
{
    if (reader->at >= reader->readable_end) {
        if (!mt_memory_is_readable(mt_page_round_down(reader->at)))
            return 0;
        reader->readable_end = mt_page_round_down(reader->at) + mt_page_bytes();
    }
    return *(const uint8_t *)reader->at++;
}

static uintptr_t read_at(uintptr_t address, size_t bytes)
{
    struct reader reader = {.at = address};
    uintptr_t value = 0;
    for (size_t i = 0; i < bytes; i++)
        value |= (uintptr_t)take_byte(&reader) << 8 * i;
    return value;
}

static uintptr_t word_at(uintptr_t address)
{
    return read_at(address, sizeof(uintptr_t));
}

static uint32_t int_at(uintptr_t address)
{
    return (uint32_t)read_at(address, sizeof(uint32_t));
}

static uint16_t short_at(uintptr_t address)
{
    return (uint16_t)read_at(address, sizeof(uint16_t));
}

static struct reader numbers_at(const struct mt_hotspot_layout *layout, uintptr_t address)
{
    return (struct reader){.at = address, .skips_zero = layout->version >= 21};
}

/* HotSpot's UNSIGNED5: up to five digits in base 64, of which all but the last are 192 or more. */
static uint32_t take_number(struct reader *reader)
{
    uint32_t value = 0;
    for (unsigned shift = 0, digit = 192; digit >= 192 && shift < 30; shift += 6) {
        digit = take_byte(reader);
        value += (digit - (digit && reader->skips_zero)) << shift;
    }
    return value;
}

size_t mt_hotspot_interpreted_call(const struct mt_hotspot_layout *layout, uintptr_t method,
                                   uintptr_t bytecode, struct mt_java_call *call)
{
    uintptr_t body = word_at(method + layout->method_body), index = bytecode - body - layout->body_bytes;
    uint16_t code_bytes = short_at(body + layout->body_code_bytes); /* 0 for a native method */
    *call = (struct mt_java_call){method, code_bytes ? (int64_t)index : -1};
    return !code_bytes || index < code_bytes;
}

/* The parts of a compiled method. A *scope* is a call, and the offset of the one that it is inlined into. */
struct compiled {
    uintptr_t code, call_sites, call_sites_end, scopes, methods;
};

static struct compiled parts_of(const struct mt_hotspot_layout *layout, uintptr_t blob)
{
    if (layout->version <= LAST_JOINED_VERSION)
        return (struct compiled){word_at(blob + layout->code_start), blob + int_at(blob + layout->call_sites),
                                 blob + int_at(blob + layout->call_sites_end),
                                 word_at(blob + layout->scopes_start),
                                 blob + int_at(blob + layout->metadata_offset)};
    uintptr_t data = word_at(blob + layout->fixed_data), scopes = data + int_at(blob + layout->scopes_offset);
    return (struct compiled){blob + int_at(blob + layout->code_offset),
                             data + int_at(blob + layout->call_sites), scopes, scopes,
                             word_at(blob + layout->changing_data) + int_at(blob + layout->relocation_bytes)};
}

/* 0 if no call returns there. */
static uint32_t innermost_scope(const struct mt_hotspot_layout *layout, const struct compiled *parts,
                                uintptr_t address)
{
    int32_t wanted = (int32_t)(address - parts->code);
    size_t low = 0, high = (parts->call_sites_end - parts->call_sites) / layout->call_site_bytes;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uintptr_t site = parts->call_sites + middle * layout->call_site_bytes;
        int32_t offset = (int32_t)int_at(site + layout->call_site_offset);
        if (offset == wanted)
            return int_at(site + layout->call_site_scope);
        if (offset < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

size_t mt_hotspot_compiled_calls(const struct mt_hotspot_layout *layout, uintptr_t blob, uintptr_t address,
                                 struct mt_java_call *calls, size_t room)
{
    struct compiled parts = parts_of(layout, blob);
    uintptr_t outermost = word_at(blob + layout->compiled_method);
    uint32_t scope = innermost_scope(layout, &parts, address);
    size_t count = 0;
    while (scope && count < room) {
        struct reader reader = numbers_at(layout, parts.scopes + scope);
        scope = take_number(&reader);
        uintptr_t method = word_at(parts.methods + (take_number(&reader) - 1) * sizeof(uintptr_t));
        calls[count++] = (struct mt_java_call){method, (int64_t)take_number(&reader) - 1};
    }
    if (count && !scope && calls[count - 1].method == outermost)
        return count;
    /* A native method has no scopes, nor has the address that a deoptimised frame returns to. */
    calls[0] = (struct mt_java_call){outermost, -1};
    return 1;
}

/* The table follows the bytecodes. Each entry is a step in the index and in the line, in no set order. */
static uint32_t line_of(const struct mt_hotspot_layout *layout, uintptr_t body, int64_t wanted)
{
    if (!(short_at(body + layout->body_flags) & HAS_LINE_TABLE))
        return 0;
    struct reader reader =
        numbers_at(layout, body + layout->body_bytes + short_at(body + layout->body_code_bytes));
    int64_t index = 0, line = 0, best_index = 0, best_line = 0;
    uint8_t entry;
    for (int left = MOST_LINE_ENTRIES; left > 0 && (entry = take_byte(&reader)); left--) {
        index += entry == LONG_LINE_ENTRY ? mt_unzigzag(take_number(&reader)) : entry >> 3;
        line += entry == LONG_LINE_ENTRY ? mt_unzigzag(take_number(&reader)) : entry & 7;
        if (index == wanted)
            return (uint32_t)line;
        if (index < wanted && index >= best_index) {
            best_index = index;
            best_line = line;
        }
    }
    return (uint32_t)best_line;
}

static bool add_symbol(const struct mt_hotspot_layout *layout, struct mt_line *line, uintptr_t symbol)
{
    uintptr_t text = symbol + layout->symbol_text;
    uint16_t bytes = short_at(symbol + layout->symbol_length);
    if (!bytes || !mt_memory_range_is_readable(text, text + bytes))
        return false;
    mt_line_add_span(line, (const char *)text, bytes);
    return true;
}

static uintptr_t constant_at(const struct mt_hotspot_layout *layout, uintptr_t pool, uint16_t index)
{
    return index && index < int_at(pool + layout->pool_length)
               ? word_at(pool + layout->pool_bytes + index * sizeof(uintptr_t))
               : 0;
}

bool mt_hotspot_name_call(const struct mt_hotspot_layout *layout, struct mt_java_call call,
                          struct mt_java_name *name)
{
    uintptr_t body = word_at(call.method + layout->method_body), pool = word_at(body + layout->body_pool);
    struct mt_line function = mt_line_over(name->function, sizeof name->function),
                   file = mt_line_over(name->file, sizeof name->file);
    if (!add_symbol(layout, &function, word_at(word_at(pool + layout->pool_class) + layout->class_name)))
        return false;
    /* A hidden class, such as a lambda's, ends in an address that differs from run to run. */
    const char *address = strstr(name->function, "+0x"), *slash = strrchr(name->function, '/');
    function.length = address ? (size_t)(address - name->function) : function.length;
    mt_line_add_span(&file, name->function, slash ? (size_t)(slash + 1 - name->function) : 0);
    for (char *at = name->function; (at = strchr(at, '/'));)
        *at = '.';
    mt_line_add(&function, ".");
    bool has_file = add_symbol(layout, &file, constant_at(layout, pool, short_at(pool + layout->pool_file)));
    name->site = (struct mt_named_site){MT_LANGUAGE_JIT, has_file ? line_of(layout, body, call.index) : 0,
                                        name->function, has_file ? name->file : ""};
    return add_symbol(layout, &function, constant_at(layout, pool, short_at(body + layout->body_name)));
}

bool mt_hotspot_name_stub(const struct mt_hotspot_layout *layout, uintptr_t blob, struct mt_java_name *name)
{
    struct mt_line function = mt_line_over(name->function, sizeof name->function);
    struct reader reader = {.at = word_at(blob + layout->blob_name)};
    mt_line_add(&function, "Stub:");
    for (char letter; !function.cut && (letter = (char)take_byte(&reader));)
        mt_line_add_span(&function, &letter, 1);
    name->site = (struct mt_named_site){MT_LANGUAGE_JIT, 0, name->function, ""};
    return strcmp(name->function, "Stub:nmethod") != 0 && strcmp(name->function, "Stub:native nmethod") != 0;
}
