/* dwarf_sections.h: the bytes of a file's DWARF sections, and libdw's view of any such set of bytes.
 * libdw never sees the file itself. So it inflates only what naming needs, opens no other file, and can be
 * given what its version would not read: zstd sections, or one unit of a package. */
#pragma once

#include "symbols/byte_reader.h"

#include <elfutils/libdw.h>
#include <glib.h>

enum mt_dwarf_section {
    MT_DWARF_INFO,
    MT_DWARF_TYPES,
    MT_DWARF_ABBREV,
    MT_DWARF_ADDR,
    MT_DWARF_LINE,
    MT_DWARF_LINE_STR,
    MT_DWARF_STR,
    MT_DWARF_STR_OFFSETS,
    MT_DWARF_RANGES,
    MT_DWARF_RNGLISTS,
    MT_DWARF_ALT_LINK,
    MT_DWARF_SUP,
    MT_DWARF_CU_INDEX,
    MT_DWARF_SECTION_COUNT,
};

struct mt_dwarf_sections {
    struct mt_cursor of[MT_DWARF_SECTION_COUNT]; /* empty where the file has none */
    GSList *inflated;                            /* the buffers that some of them point into */
};

/* Reads the sections whose names end in `suffix`, "" or ".dwo". They last as long as `elf`. Returns NULL,
 * or why they cannot be read. Clear them either way. */
const char *mt_dwarf_sections_read(struct mt_dwarf_sections *sections, Elf *elf, const char *suffix);
void mt_dwarf_sections_clear(struct mt_dwarf_sections *sections);

struct mt_dwarf_view {
    Dwarf *dwarf;
    Elf *elf;
    void *headers;
};

/* The bytes are not copied, and must outlast the view. Close it even after a failure. */
bool mt_dwarf_view_open(struct mt_dwarf_view *view, const struct mt_cursor sections[MT_DWARF_SECTION_COUNT]);
void mt_dwarf_view_close(struct mt_dwarf_view *view);
