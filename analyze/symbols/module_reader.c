#include "symbols/module_reader.h"

#include "symbols/debug_info.h"
#include "symbols/elf_file.h"
#include "symbols/mini_debug_info.h"
#include "symbols/unwind_table.h"

struct mt_module_reader {
    struct mt_locator *locator;
    struct mt_symbol_names *names;
    struct mt_module_files files;
    struct mt_mini_debug_info mini; /* read only where there is no other symbol table */
    const char *problem;            /* why the debug information as a whole cannot be read, or NULL */
    struct mt_symbol_table *tables[MT_SYMBOL_KIND_COUNT]; /* each NULL until needed */
    struct mt_debug_info *info;
};

static Elf *file_with(const struct mt_module_files *files, GElf_Word section_type)
{
    if (mt_elf_section(files->debug, section_type))
        return files->debug;
    return mt_elf_section(files->binary, section_type) ? files->binary : NULL;
}

struct mt_module_reader *mt_module_reader_open(const struct mt_module_identity *identity,
                                               struct mt_locator *locator, struct mt_symbol_names *names)
{
    struct mt_module_reader *reader = g_new0(struct mt_module_reader, 1);
    reader->locator = locator;
    reader->names = names;
    struct mt_module_files *files = &reader->files;
    mt_locate_module(locator, identity, files);
    if (!files->dwarf_path)
        reader->problem = mt_symbol_names_intern(names, files->problem);
    if (!file_with(files, SHT_SYMTAB) &&
        !mt_mini_debug_info_open(&reader->mini, files->binary ? files->binary : files->debug) &&
        !files->dwarf_path)
        reader->problem = "its MiniDebugInfo (.gnu_debugdata) is damaged";
    return reader;
}

void mt_module_reader_close(struct mt_module_reader *reader)
{
    if (!reader)
        return;
    mt_debug_info_close(reader->info);
    for (int kind = 0; kind < MT_SYMBOL_KIND_COUNT; kind++)
        mt_symbol_table_free(reader->tables[kind]);
    mt_mini_debug_info_close(&reader->mini);
    mt_module_files_clear(&reader->files);
    g_free(reader);
}

enum mt_module_state mt_module_reader_state(const struct mt_module_reader *reader)
{
    const struct mt_module_files *files = &reader->files;
    if (files->dwarf_path)
        return MT_MODULE_DEBUG_INFO;
    if (file_with(files, SHT_SYMTAB) || reader->mini.elf)
        return MT_MODULE_SYMBOLS;
    if (files->binary || files->debug)
        return MT_MODULE_STRIPPED;
    return files->rebuilt ? MT_MODULE_REBUILT : MT_MODULE_MISSING;
}

const struct mt_symbol_table *mt_module_reader_symbols(struct mt_module_reader *reader,
                                                       enum mt_symbol_kind kind)
{
    if (!reader->tables[kind]) {
        Elf *full = file_with(&reader->files, SHT_SYMTAB);
        reader->tables[kind] =
            full ? mt_symbol_table_new(full, NULL, kind)
                 : mt_symbol_table_new(reader->mini.elf, file_with(&reader->files, SHT_DYNSYM), kind);
    }
    return reader->tables[kind];
}

struct mt_debug_info *mt_module_reader_debug_info(struct mt_module_reader *reader)
{
    struct mt_module_files *files = &reader->files;
    if (!reader->info && files->dwarf_path)
        reader->info = mt_debug_info_open(files, reader->locator, reader->names, &reader->problem);
    if (!reader->info)
        g_clear_pointer(&files->dwarf_path, g_free);
    return reader->info;
}

/* An unstripped copy that was found as a debug file has the tables too. */
static struct mt_bounds unwind_bounds(const struct mt_module_files *files, uint64_t address)
{
    return mt_unwind_table_bounds(files->binary ? files->binary : files->debug, address);
}

uint64_t mt_module_reader_function_start(const struct mt_module_reader *reader, uint64_t address)
{
    return unwind_bounds(&reader->files, address).low;
}

/* The symbol wins over DWARF's name: it is what callers wrote, and it tells clones apart. */
static void name_by_symbol(struct mt_module_reader *reader, uint64_t address, struct mt_frame *outermost)
{
    struct mt_elf_symbol symbol;
    g_autoptr(GString) aliases = g_string_new(NULL);
    if (!mt_symbol_table_find(reader->tables[MT_SYMBOL_CODE], address, outermost->symbol, &symbol, aliases))
        return;
    g_autofree char *unversioned = g_strndup(symbol.name, strcspn(symbol.name, "@"));
    outermost->symbol = mt_symbol_names_intern(reader->names, unversioned);
    outermost->function = mt_symbol_names_demangle(reader->names, unversioned);
    outermost->exported = symbol.exported;
    if (!g_str_equal(aliases->str, unversioned))
        outermost->aliases = mt_symbol_names_intern(reader->names, aliases->str);
}

const char *mt_module_reader_describe(struct mt_module_reader *reader, uint64_t address, GArray *frames)
{
    struct mt_debug_info *info = mt_module_reader_debug_info(reader);
    struct mt_bounds function =
        mt_symbol_table_bounds(mt_module_reader_symbols(reader, MT_SYMBOL_CODE), address);
    if (!function.high)
        function = unwind_bounds(&reader->files, address);
    const char *problem = info ? mt_debug_info_describe(info, address, function, frames) : reader->problem;
    if (frames->len == 0)
        g_array_append_vals(frames, &(struct mt_frame){0}, 1);
    struct mt_frame *outermost = &g_array_index(frames, struct mt_frame, frames->len - 1);
    name_by_symbol(reader, address, outermost);
    if (!outermost->function)
        outermost->function_start = function.low;
    return problem;
}
