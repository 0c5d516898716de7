/* dwarf_link.h: how a debug file names the file into which dwz moved what it shares with others. */
#pragma once

#include "symbols/byte_reader.h"

#include <string.h>

struct mt_dwarf_link {
    const char *name;    /* NULL if the section is damaged */
    struct mt_cursor id; /* that file's build-id or checksum */
    bool is_to_itself;   /* this is that file */
};

/* From .gnu_debugaltlink. */
static inline struct mt_dwarf_link mt_dwarf_link_of_alt(struct mt_cursor section)
{
    const uint8_t *end = section.at ? memchr(section.at, '\0', mt_span_bytes(section)) : NULL;
    if (!end)
        return (struct mt_dwarf_link){0};
    return (struct mt_dwarf_link){.name = (const char *)section.at, .id = {end + 1, section.end, false}};
}

/* From DWARF 5's .debug_sup, which has a header before the name, and a length before the id. */
static inline struct mt_dwarf_link mt_dwarf_link_of_sup(struct mt_cursor section)
{
    mt_take_span(&section, 2); /* the version */
    bool is_to_itself = mt_take_fixed(&section, 1);
    struct mt_dwarf_link link = mt_dwarf_link_of_alt(section);
    uint64_t bytes = mt_take_number(&link.id);
    link.id = mt_take_span(&link.id, bytes);
    link.is_to_itself = is_to_itself;
    return link;
}
