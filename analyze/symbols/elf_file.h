/* elf_file.h: opens ELF files at untrusted paths, and asks them simple questions. */
#pragma once

#include "symbols/byte_reader.h"

#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

/* NULL unless `path` is a regular ELF file. It never blocks, and keeps no descriptor. Close
 * with elf_end(). */
Elf *mt_elf_open(const char *path, struct stat *status);

/* Lower-case hex, or ""; the caller's to g_free(). */
char *mt_elf_build_id(Elf *elf);

/* `build_id` is lower-case hex; "" matches a file that has none. */
bool mt_elf_has_build_id(Elf *elf, const char *build_id);

/* Lower-case hex, the caller's to g_free(). */
char *mt_elf_format_build_id(const void *bytes, size_t count);

/* "" if it has none. */
const char *mt_elf_section_name(Elf *elf, const GElf_Shdr *header);

/* The first section of that type, or NULL. `elf` may be NULL. */
Elf_Scn *mt_elf_section(Elf *elf, GElf_Word type);

/* Likewise by name, among the sections that have contents. */
Elf_Scn *mt_elf_section_named(Elf *elf, const char *name);

/* The bytes as they are in the file; none if they lie outside it. */
struct mt_cursor mt_elf_contents(Elf_Scn *section);
struct mt_cursor mt_elf_segment_contents(Elf *elf, const GElf_Phdr *segment);

/* The most that a compressed section may grow to. Real ones stay far below it. */
static inline uint64_t mt_elf_most_inflated(uint64_t packed_bytes)
{
    return (UINT64_C(64) << 20) + 1024 * packed_bytes;
}

/* Whether the file ends before its section headers do, as after an interrupted copy. */
bool mt_elf_is_cut_short(Elf *elf);

bool mt_elf_has_dwarf(Elf *elf);

/* Whether the kernel would run this file with no dynamic loader. */
bool mt_elf_is_static_program(Elf *elf);
