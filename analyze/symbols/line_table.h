/* line_table.h: one unit's rows of .debug_line, kept apart by sequence (a run of adjacent code).
 * libdw sorts all of a unit's rows together. The rows of a function that the linker dropped, which start at
 * address 0, then lie between those of live code, and nothing tells which are which. */
#pragma once

#include "symbols/byte_reader.h"

#include <glib.h>

struct mt_line_row {
    uint64_t address;
    uint32_t file, line; /* the file is an index into the unit's list */
};

struct mt_line_table;

/* Reads the table at the start of `bytes`, and keeps the sequences that start within the address ranges
 * `code`. NULL if it is damaged. */
struct mt_line_table *mt_line_table_read(struct mt_cursor bytes, const GArray *code);
void mt_line_table_free(struct mt_line_table *table);

/* Functions that the linker merged each keep their sequence. `declared`, the file and line at which the
 * wanted function is declared or else zeros, chooses among them. False if no row is certain. */
bool mt_line_table_find(const struct mt_line_table *table, uint64_t address, struct mt_line_row declared,
                        struct mt_line_row *place);
