#include "symbols/elf_file.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

static bool could_be_elf(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_size >= (off_t)sizeof(Elf32_Ehdr);
}

Elf *mt_elf_open(const char *path, struct stat *status)
{
    /* Merely opening a device or a FIFO has effects, so look first; and again, in case the path changed. */
    if (stat(path, status) < 0 || !could_be_elf(status))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = NULL;
    if (fstat(fd, status) == 0 && could_be_elf(status))
        elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) < 0)) {
        elf_end(elf);
        elf = NULL;
    }
    close(fd);
    return elf;
}

char *mt_elf_format_build_id(const void *bytes, size_t count)
{
    GString *hex = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(hex, FALSE);
}

struct mt_cursor mt_elf_contents(Elf_Scn *section)
{
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? mt_span(data->d_buf, data->d_size) : (struct mt_cursor){0};
}

struct mt_cursor mt_elf_segment_contents(Elf *elf, const GElf_Phdr *segment)
{
    size_t bytes = 0;
    const char *file = elf_rawfile(elf, &bytes);
    struct mt_cursor rest = mt_span_from(mt_span(file, bytes), segment->p_offset);
    return mt_take_span(&rest, segment->p_filesz);
}

/* GNU ld and lld do not pad an id whose length is no multiple of 4, and libelf then refuses the note. */
static struct mt_cursor build_id_among(struct mt_cursor notes, uint64_t alignment)
{
    uint64_t mask = alignment == 8 ? 7 : 3;
    while (notes.at < notes.end) {
        uint64_t name_bytes = mt_take_fixed(&notes, 4), bytes = mt_take_fixed(&notes, 4);
        uint64_t type = mt_take_fixed(&notes, 4);
        struct mt_cursor name = mt_take_span(&notes, name_bytes);
        mt_take_span(&notes, -(sizeof(GElf_Nhdr) + name_bytes) & mask);
        struct mt_cursor contents = mt_take_span(&notes, bytes);
        if (type == NT_GNU_BUILD_ID && mt_span_bytes(name) == sizeof "GNU" &&
            memcmp(name.at, "GNU", sizeof "GNU") == 0)
            return contents;
        mt_take_span(&notes, -bytes & mask);
    }
    return (struct mt_cursor){0};
}

char *mt_elf_build_id(Elf *elf)
{
    struct mt_cursor id = {0};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; !id.at && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
            id = build_id_among(mt_elf_contents(section), header.sh_addralign);
    GElf_Phdr segment;
    for (int i = 0; !id.at && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            id = build_id_among(mt_elf_segment_contents(elf, &segment), segment.p_align);
    return mt_elf_format_build_id(id.at, mt_span_bytes(id));
}

bool mt_elf_has_build_id(Elf *elf, const char *build_id)
{
    g_autofree char *own = mt_elf_build_id(elf);
    return g_str_equal(own, build_id);
}

const char *mt_elf_section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) : NULL;
    return name ? name : "";
}

Elf_Scn *mt_elf_section(Elf *elf, GElf_Word type)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    return NULL;
}

Elf_Scn *mt_elf_section_named(Elf *elf, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            g_str_equal(mt_elf_section_name(elf, &header), name))
            return section;
    return NULL;
}

bool mt_elf_is_cut_short(Elf *elf)
{
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_shoff && !elf_nextscn(elf, NULL);
}

bool mt_elf_has_dwarf(Elf *elf)
{
    return mt_elf_section_named(elf, ".debug_info") || mt_elf_section_named(elf, ".zdebug_info");
}

/* The dynamic loader has no interpreter either, but unlike a static PIE it has a library's name. */
static bool has_soname(Elf *elf)
{
    Elf_Data *data = elf_getdata(mt_elf_section(elf, SHT_DYNAMIC), NULL);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == DT_SONAME)
            return true;
    return false;
}

bool mt_elf_is_static_program(Elf *elf)
{
    GElf_Phdr segment;
    int count = 0;
    for (; gelf_getphdr(elf, count, &segment); count++)
        if (segment.p_type == PT_INTERP)
            return false;
    return count > 0 && !has_soname(elf);
}
