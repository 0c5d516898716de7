#include "symbols/dwarf_sections.h"

#include "symbols/elf_file.h"

#include <dwarf.h>
#include <zstd.h>

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    MOST_NAME_BYTES = 24,
    /* libdw is not shown the rest: it would take their presence as a reason to look for other files. */
    VIEWED_SECTIONS = MT_DWARF_ALT_LINK,
};

static const char section_names[MT_DWARF_SECTION_COUNT][MOST_NAME_BYTES] = {
    [MT_DWARF_INFO] = ".debug_info",
    [MT_DWARF_TYPES] = ".debug_types",
    [MT_DWARF_ABBREV] = ".debug_abbrev",
    [MT_DWARF_ADDR] = ".debug_addr",
    [MT_DWARF_LINE] = ".debug_line",
    [MT_DWARF_LINE_STR] = ".debug_line_str",
    [MT_DWARF_STR] = ".debug_str",
    [MT_DWARF_STR_OFFSETS] = ".debug_str_offsets",
    [MT_DWARF_RANGES] = ".debug_ranges",
    [MT_DWARF_RNGLISTS] = ".debug_rnglists",
    [MT_DWARF_ALT_LINK] = ".gnu_debugaltlink",
    [MT_DWARF_SUP] = ".debug_sup",
    [MT_DWARF_CU_INDEX] = ".debug_cu_index",
};

/* MT_DWARF_SECTION_COUNT if it is none of them. */
static enum mt_dwarf_section section_called(const char *name, const char *suffix)
{
    const char *stem = name + (g_str_has_prefix(name, ".zdebug_") ? 2 : *name == '.');
    enum mt_dwarf_section kind = 0;
    for (; kind < MT_DWARF_SECTION_COUNT; kind++) {
        const char *own = section_names[kind] + 1;
        if (g_str_has_prefix(stem, own) &&
            g_str_equal(stem + strlen(own), kind == MT_DWARF_CU_INDEX ? "" : suffix))
            break;
    }
    return kind;
}

static const char *inflate_zstd(struct mt_dwarf_sections *sections, Elf *elf, Elf_Scn *section,
                                uint64_t bytes, struct mt_cursor *contents)
{
    struct mt_cursor packed =
        mt_span_from(mt_elf_contents(section), gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
    void *buffer = bytes <= mt_elf_most_inflated(mt_span_bytes(packed)) ? g_try_malloc(bytes + 1) : NULL;
    if (!buffer)
        return "a section that is compressed with zstd is too large";
    sections->inflated = g_slist_prepend(sections->inflated, buffer);
    if (ZSTD_decompress(buffer, bytes, packed.at, mt_span_bytes(packed)) != bytes)
        return "a section that is compressed with zstd is damaged";
    *contents = mt_span(buffer, bytes);
    return NULL;
}

static const char *read_section(struct mt_dwarf_sections *sections, Elf *elf, Elf_Scn *section,
                                const GElf_Shdr *header, struct mt_cursor *contents)
{
    GElf_Chdr compression;
    if (header->sh_flags & SHF_COMPRESSED) {
        if (!gelf_getchdr(section, &compression))
            return "a compressed section is damaged";
        if (compression.ch_type == COMPRESSED_BY_ZSTD)
            return inflate_zstd(sections, elf, section, compression.ch_size, contents);
        if (compression.ch_type != ELFCOMPRESS_ZLIB)
            return "a section is compressed by an unknown method";
        if (elf_compress(section, 0, 0) < 0)
            return "a compressed section is damaged";
    } else if (g_str_has_prefix(mt_elf_section_name(elf, header), ".z") &&
               elf_compress_gnu(section, 0, 0) < 0) {
        return "a compressed section is damaged";
    }
    const Elf_Data *data = elf_getdata(section, NULL);
    if (!data)
        return "a section lies outside the file";
    *contents = mt_span(data->d_buf, data->d_size);
    return NULL;
}

static bool has_only_types(struct mt_cursor units)
{
    for (size_t offset_bytes; units.at < units.end;) {
        struct mt_cursor unit = mt_take_dwarf_unit(&units, &offset_bytes);
        if (mt_take_fixed(&unit, 2) < 5 || mt_take_fixed(&unit, 1) != DW_UT_split_type)
            return false;
    }
    return true;
}

/* Older versions of libdw would read past a last string that does not end. */
static void trim_to_whole_strings(struct mt_cursor *strings)
{
    while (strings->end > strings->at && strings->end[-1])
        strings->end--;
}

const char *mt_dwarf_sections_read(struct mt_dwarf_sections *sections, Elf *elf, const char *suffix)
{
    *sections = (struct mt_dwarf_sections){0};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        enum mt_dwarf_section kind = section_called(mt_elf_section_name(elf, &header), suffix);
        if (kind == MT_DWARF_SECTION_COUNT)
            continue;
        /* With -fdebug-types-section, a .dwo file has a section of the same name for each type. */
        struct mt_cursor *contents = &sections->of[kind];
        if (contents->at && !(kind == MT_DWARF_INFO && has_only_types(*contents)))
            continue;
        const char *problem = read_section(sections, elf, section, &header, contents);
        if (problem)
            return problem;
    }
    trim_to_whole_strings(&sections->of[MT_DWARF_STR]);
    trim_to_whole_strings(&sections->of[MT_DWARF_LINE_STR]);
    return NULL;
}

void mt_dwarf_sections_clear(struct mt_dwarf_sections *sections)
{
    g_slist_free_full(sections->inflated, g_free);
    *sections = (struct mt_dwarf_sections){0};
}

/* An ELF file whose sections have names and one byte each. */
struct view_headers {
    Elf64_Ehdr file;
    Elf64_Shdr none, names_header, sections[VIEWED_SECTIONS];
    char names[VIEWED_SECTIONS][MOST_NAME_BYTES];
};

static struct view_headers *new_headers(void)
{
    struct view_headers *headers = g_new0(struct view_headers, 1);
    headers->file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct view_headers, none),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 2 + VIEWED_SECTIONS,
        .e_shstrndx = 1,
    };
    headers->names_header = (Elf64_Shdr){.sh_name = MOST_NAME_BYTES - 1,
                                         .sh_type = SHT_STRTAB,
                                         .sh_offset = offsetof(struct view_headers, names),
                                         .sh_size = sizeof headers->names};
    memcpy(headers->names, section_names, sizeof headers->names);
    for (unsigned i = 0; i < VIEWED_SECTIONS; i++)
        headers->sections[i] =
            (Elf64_Shdr){.sh_name = i * MOST_NAME_BYTES, .sh_type = SHT_PROGBITS, .sh_size = 1};
    return headers;
}

bool mt_dwarf_view_open(struct mt_dwarf_view *view, const struct mt_cursor sections[MT_DWARF_SECTION_COUNT])
{
    *view = (struct mt_dwarf_view){.headers = new_headers()};
    view->elf = elf_memory(view->headers, sizeof(struct view_headers));
    for (size_t i = 0; i < VIEWED_SECTIONS; i++) {
        /* Which of the two libdw asks for depends on its version. libelf never frees a `d_buf`. */
        Elf_Scn *section = elf_getscn(view->elf, 2 + i);
        Elf_Data *converted = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
        if (!converted || !raw)
            return false;
        converted->d_buf = raw->d_buf = (void *)sections[i].at;
        converted->d_size = raw->d_size = mt_span_bytes(sections[i]);
    }
    view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    return view->dwarf != NULL;
}

void mt_dwarf_view_close(struct mt_dwarf_view *view)
{
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    g_free(view->headers);
    *view = (struct mt_dwarf_view){0};
}
