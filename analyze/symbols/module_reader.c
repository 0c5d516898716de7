#include "symbols/module_reader.h"

#include "symbols/debug_info.h"
#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"

struct mt_module_reader {
    struct mt_locator *locator;
    struct mt_symbol_names *names;
    struct mt_module_files files;
    struct mt_symbol_table *table; /* NULL until the first address */
    struct mt_debug_info *info;
};

struct mt_module_reader *mt_module_reader_open(const struct mt_module_identity *identity,
                                               struct mt_locator *locator, struct mt_symbol_names *names)
{
    struct mt_module_reader *reader = g_new0(struct mt_module_reader, 1);
    reader->locator = locator;
    reader->names = names;
    mt_locate_module(locator, identity, &reader->files);
    return reader;
}

void mt_module_reader_close(struct mt_module_reader *reader)
{
    if (!reader)
        return;
    mt_debug_info_close(reader->info);
    mt_symbol_table_free(reader->table);
    elf_end(reader->files.binary);
    elf_end(reader->files.debug);
    g_free(reader->files.dwarf_path);
    g_free(reader);
}

static Elf *file_with(const struct mt_module_files *files, GElf_Word section_type)
{
    if (mt_elf_section(files->debug, section_type))
        return files->debug;
    return mt_elf_section(files->binary, section_type) ? files->binary : NULL;
}

enum mt_module_state mt_module_reader_state(const struct mt_module_reader *reader)
{
    const struct mt_module_files *files = &reader->files;
    if (files->dwarf_path)
        return MT_MODULE_DEBUG_INFO;
    if (file_with(files, SHT_SYMTAB))
        return MT_MODULE_SYMBOLS;
    if (files->binary || files->debug)
        return MT_MODULE_STRIPPED;
    return files->rebuilt ? MT_MODULE_REBUILT : MT_MODULE_MISSING;
}

static void read_files(struct mt_module_reader *reader)
{
    struct mt_module_files *files = &reader->files;
    GElf_Word type = file_with(files, SHT_SYMTAB) ? SHT_SYMTAB : SHT_DYNSYM;
    Elf *elf = file_with(files, type);
    reader->table = mt_symbol_table_new(elf, mt_elf_section(elf, type));
    if (files->dwarf_path)
        reader->info = mt_debug_info_open(files->debug ? files->debug : files->binary, files->dwarf_path,
                                          reader->locator, reader->names);
    if (!reader->info)
        g_clear_pointer(&files->dwarf_path, g_free);
}

void mt_module_reader_describe(struct mt_module_reader *reader, uint64_t address, GArray *frames)
{
    if (!reader->table)
        read_files(reader);
    if (reader->info)
        mt_debug_info_describe(reader->info, address, frames);
    if (frames->len == 0)
        g_array_append_vals(frames, &(struct mt_frame){0}, 1);

    /* The symbol wins over DWARF's name: it is what callers wrote, and it tells clones apart. */
    struct mt_frame *outermost = &g_array_index(frames, struct mt_frame, frames->len - 1);
    struct mt_elf_symbol symbol;
    g_autoptr(GString) aliases = g_string_new(NULL);
    if (!mt_symbol_table_find(reader->table, address, outermost->symbol, &symbol, aliases))
        return;
    g_autofree char *unversioned = g_strndup(symbol.name, strcspn(symbol.name, "@"));
    outermost->symbol = mt_symbol_names_intern(reader->names, unversioned);
    outermost->function = mt_symbol_names_demangle(reader->names, unversioned);
    outermost->exported = symbol.exported;
    if (!g_str_equal(aliases->str, unversioned))
        outermost->aliases = mt_symbol_names_intern(reader->names, aliases->str);
}
