#include "symbols/unwind_table.h"

#include "symbols/elf_file.h"

#include <dwarf.h>

enum { ROW_BYTES = 8, SIZE_MASK = 0x07 };

/* The file's bytes from an address to the end of its segment. */
static struct mt_cursor loaded_at(Elf *elf, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return mt_span_from(mt_elf_segment_contents(elf, &segment), address - segment.p_vaddr);
    return (struct mt_cursor){0};
}

static uint64_t index_address(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return segment.p_vaddr;
    return 0;
}

/* The rows of the index, in the one form that linkers write and the tracer reads: a function's address and
 * its description's, each as 32 bits from the index's own, sorted by function. */
static struct mt_cursor rows_of(struct mt_cursor index)
{
    bool is_known = mt_take_fixed(&index, 1) == 1 &&
                    (mt_take_fixed(&index, 1) & SIZE_MASK) == DW_EH_PE_udata4 &&
                    mt_take_fixed(&index, 1) == DW_EH_PE_udata4 &&
                    mt_take_fixed(&index, 1) == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
    mt_take_span(&index, 4); /* where .eh_frame starts */
    return mt_take_span(&index, is_known ? ROW_BYTES * mt_take_fixed(&index, 4) : 0);
}

static uint64_t take_relative(struct mt_cursor *cursor, uint64_t base)
{
    return base + (uint64_t)(int32_t)mt_take_fixed(cursor, 4);
}

/* A description gives its function's start and size in one encoding. The index has told the start, so the
 * encoding is the one that agrees with it. */
static uint64_t function_bytes(Elf *elf, uint64_t description, uint64_t start)
{
    uint64_t fields_address = description + 8; /* past its length and its common entry's offset */
    struct mt_cursor narrow = loaded_at(elf, fields_address), wide = narrow;
    uint64_t wide_start = mt_take_fixed(&wide, 8);
    if (wide_start == start || fields_address + wide_start == start)
        return mt_take_fixed(&wide, 8);
    uint64_t narrow_start = take_relative(&narrow, 0);
    return narrow_start == start || fields_address + narrow_start == start ? mt_take_fixed(&narrow, 4) : 0;
}

struct mt_bounds mt_unwind_table_bounds(Elf *elf, uint64_t address)
{
    uint64_t index = index_address(elf);
    struct mt_cursor rows = index ? rows_of(loaded_at(elf, index)) : (struct mt_cursor){0};
    if (!rows.at)
        return (struct mt_bounds){0};
    for (size_t count = mt_span_bytes(rows) / ROW_BYTES; count > 1; count -= count / 2) {
        struct mt_cursor middle = mt_span_from(rows, count / 2 * ROW_BYTES), row = middle;
        if (take_relative(&row, index) <= address)
            rows = middle;
    }
    uint64_t start = take_relative(&rows, index);
    uint64_t bytes = function_bytes(elf, take_relative(&rows, index), start);
    return start <= address && address - start < bytes ? (struct mt_bounds){start, start + bytes}
                                                       : (struct mt_bounds){0};
}
