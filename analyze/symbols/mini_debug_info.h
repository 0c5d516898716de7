/* mini_debug_info.h: MiniDebugInfo, the section .gnu_debugdata that Fedora and others leave in stripped
 * files. It is an ELF file, compressed with xz, with the symbols of the functions that are not exported. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

struct mt_mini_debug_info {
    Elf *elf; /* NULL if there is none */
    void *contents;
};

/* `binary` may be NULL. Returns false if the section is there and cannot be read. */
bool mt_mini_debug_info_open(struct mt_mini_debug_info *mini, Elf *binary);
void mt_mini_debug_info_close(struct mt_mini_debug_info *mini);
