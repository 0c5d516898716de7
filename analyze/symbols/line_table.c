#include "symbols/line_table.h"

#include "symbols/address_ranges.h"

#include <dwarf.h>

struct sequence {
    guint first, count; /* of its rows, whose addresses never fall */
};

struct mt_line_table {
    GArray *rows;      /* of struct mt_line_row */
    GArray *sequences; /* of struct sequence */
    GArray *ranges;    /* the item is an index into sequences */
};

/* The state machine of DWARF 5, section 6.2. */
struct line_machine {
    struct mt_line_table *table;
    const GArray *code;
    struct mt_cursor program, operand_counts;
    uint8_t instruction_bytes, line_range, first_special;
    int8_t line_base;
    struct mt_line_row row;
    guint first_row; /* of this sequence */
    bool in_order;
};

static bool read_header(struct line_machine *machine, struct mt_cursor bytes)
{
    size_t offset_bytes;
    struct mt_cursor unit = mt_take_dwarf_unit(&bytes, &offset_bytes);
    uint64_t version = mt_take_fixed(&unit, 2);
    mt_take_span(&unit, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    struct mt_cursor header = mt_take_span(&unit, mt_take_fixed(&unit, offset_bytes));
    machine->program = unit;
    machine->instruction_bytes = (uint8_t)mt_take_fixed(&header, 1);
    mt_take_span(&header, version >= 4 ? 2 : 1); /* operations in an instruction, and default_is_stmt */
    machine->line_base = (int8_t)mt_take_fixed(&header, 1);
    machine->line_range = (uint8_t)mt_take_fixed(&header, 1);
    machine->first_special = (uint8_t)mt_take_fixed(&header, 1);
    machine->operand_counts = mt_take_span(&header, (uint64_t)machine->first_special - 1);
    return !header.overrun && version >= 2 && version <= 5 && machine->line_range > 0;
}

static void start_sequence(struct line_machine *machine)
{
    machine->row = (struct mt_line_row){.file = 1, .line = 1};
    machine->first_row = machine->table->rows->len;
    machine->in_order = true;
}

static void add_row(struct line_machine *machine)
{
    GArray *rows = machine->table->rows;
    if (rows->len > machine->first_row)
        machine->in_order &=
            g_array_index(rows, struct mt_line_row, rows->len - 1).address <= machine->row.address;
    g_array_append_val(rows, machine->row);
}

static void end_sequence(struct line_machine *machine)
{
    struct mt_line_table *table = machine->table;
    add_row(machine);
    struct sequence sequence = {machine->first_row, table->rows->len - machine->first_row};
    uint64_t start = g_array_index(table->rows, struct mt_line_row, sequence.first).address;
    if (machine->in_order && mt_address_ranges_find(machine->code, start)) {
        mt_address_ranges_add(table->ranges, start, machine->row.address, table->sequences->len);
        g_array_append_val(table->sequences, sequence);
    } else {
        g_array_set_size(table->rows, sequence.first);
    }
    start_sequence(machine);
}

static void run_extended(struct line_machine *machine)
{
    struct mt_cursor operands = mt_take_span(&machine->program, mt_take_number(&machine->program));
    uint64_t opcode = mt_take_fixed(&operands, 1);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->row.address = mt_take_fixed(&operands, mt_span_bytes(operands));
}

static void advance_as_special(struct line_machine *machine, unsigned opcode)
{
    uint64_t instructions = (opcode - machine->first_special) / machine->line_range;
    machine->row.address += instructions * machine->instruction_bytes;
}

static void run_standard(struct line_machine *machine, unsigned opcode)
{
    struct mt_cursor *program = &machine->program;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        machine->row.address += mt_take_number(program) * machine->instruction_bytes;
        break;
    case DW_LNS_advance_line:
        machine->row.line += (uint32_t)mt_take_signed(program);
        break;
    case DW_LNS_set_file:
        machine->row.file = (uint32_t)mt_take_number(program);
        break;
    case DW_LNS_const_add_pc:
        advance_as_special(machine, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->row.address += mt_take_fixed(program, 2);
        break;
    default:
        for (unsigned count = machine->operand_counts.at[opcode - 1]; count > 0; count--)
            mt_take_number(program);
    }
}

static void run(struct line_machine *machine)
{
    start_sequence(machine);
    while (machine->program.at < machine->program.end && !machine->program.overrun) {
        unsigned opcode = *machine->program.at++;
        if (opcode >= machine->first_special) {
            advance_as_special(machine, opcode);
            machine->row.line += machine->line_base + (opcode - machine->first_special) % machine->line_range;
            add_row(machine);
        } else if (opcode == 0) {
            run_extended(machine);
        } else {
            run_standard(machine, opcode);
        }
    }
}

struct mt_line_table *mt_line_table_read(struct mt_cursor bytes, const GArray *code)
{
    struct line_machine machine = {.code = code};
    if (!read_header(&machine, bytes))
        return NULL;
    struct mt_line_table *table = machine.table = g_new(struct mt_line_table, 1);
    table->rows = g_array_new(FALSE, FALSE, sizeof(struct mt_line_row));
    table->sequences = g_array_new(FALSE, FALSE, sizeof(struct sequence));
    table->ranges = mt_address_ranges_new();
    run(&machine);
    mt_address_ranges_sort(table->ranges);
    if (!machine.program.overrun)
        return table;
    mt_line_table_free(table);
    return NULL;
}

void mt_line_table_free(struct mt_line_table *table)
{
    if (!table)
        return;
    g_array_unref(table->rows);
    g_array_unref(table->sequences);
    g_array_unref(table->ranges);
    g_free(table);
}

/* The last row at or before the address. The first row is one. */
static const struct mt_line_row *row_at(const struct mt_line_row *rows, guint count, uint64_t address)
{
    for (; count > 1; count -= count / 2)
        rows += rows[count / 2].address <= address ? count / 2 : 0;
    return rows;
}

/* A function's first row is at its declaration, or a few lines below. */
static uint64_t lines_below(const struct mt_line_row *first, struct mt_line_row declared)
{
    bool follows = declared.line && first->file == declared.file && first->line >= declared.line;
    return follows ? first->line - declared.line : UINT64_MAX;
}

bool mt_line_table_find(const struct mt_line_table *table, uint64_t address, struct mt_line_row declared,
                        struct mt_line_row *place)
{
    struct mt_line_row best = {0};
    uint64_t least = UINT64_MAX;
    bool found = false, certain = false;
    for (const struct mt_address_range *range = mt_address_ranges_find(table->ranges, address); range;
         range = mt_address_ranges_next(table->ranges, address, range)) {
        struct sequence sequence = g_array_index(table->sequences, struct sequence, range->item);
        const struct mt_line_row *first = &g_array_index(table->rows, struct mt_line_row, sequence.first);
        struct mt_line_row row = *row_at(first, sequence.count, address);
        uint64_t distance = lines_below(first, declared);
        if (!found || distance < least) {
            best = row;
            least = distance;
            found = certain = true;
        } else if (distance == least) {
            certain &= row.file == best.file && row.line == best.line;
        }
    }
    *place = best;
    return certain;
}
