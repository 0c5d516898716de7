#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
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

bool mt_elf_has_build_id(Elf *elf, const char *build_id)
{
    const void *bytes = NULL;
    ssize_t count = dwelf_elf_gnu_build_id(elf, &bytes);
    g_autofree char *own = mt_elf_format_build_id(bytes, count > 0 ? (size_t)count : 0);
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

bool mt_elf_has_dwarf(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *name = mt_elf_section_name(elf, &header);
        if (g_str_equal(name, ".debug_info") || g_str_equal(name, ".zdebug_info"))
            return true;
    }
    return false;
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
