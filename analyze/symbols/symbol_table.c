#include "symbols/symbol_table.h"

#include "symbols/elf_file.h"

enum { MOST_ALIAS_BYTES = 4096, SOURCES = 2 };

struct symbol_source {
    Elf *elf;
    Elf_Data *entries;
    size_t names; /* the string section's index */
};

struct mt_symbol_table {
    enum mt_symbol_kind kind;
    struct symbol_source sources[SOURCES];
    GArray *ranges; /* the item is SOURCES * a symbol's index + its source's */
};

/* Functions written in assembly often have a size and no type. */
static bool is_of_kind(const GElf_Sym *symbol, enum mt_symbol_kind kind)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return false;
    if (kind == MT_SYMBOL_CODE)
        return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
    return type == (kind == MT_SYMBOL_DATA ? STT_OBJECT : STT_TLS);
}

static void add_source(struct mt_symbol_table *table, size_t number, Elf *elf, GElf_Word type)
{
    Elf_Scn *section = mt_elf_section(elf, type);
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return;
    table->sources[number] = (struct symbol_source){elf, elf_getdata(section, NULL), header.sh_link};
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table->sources[number].entries, i, &symbol); i++)
        if (is_of_kind(&symbol, table->kind))
            mt_address_ranges_add(table->ranges, symbol.st_value, symbol.st_value + symbol.st_size,
                                  SOURCES * (size_t)i + number);
}

struct mt_symbol_table *mt_symbol_table_new(Elf *full, Elf *exports, enum mt_symbol_kind kind)
{
    struct mt_symbol_table *table = g_new0(struct mt_symbol_table, 1);
    table->kind = kind;
    table->ranges = mt_address_ranges_new();
    add_source(table, 0, full, SHT_SYMTAB);
    add_source(table, 1, exports, SHT_DYNSYM);
    mt_address_ranges_sort(table->ranges);
    return table;
}

void mt_symbol_table_free(struct mt_symbol_table *table)
{
    if (table)
        g_array_unref(table->ranges);
    g_free(table);
}

struct mt_bounds mt_symbol_table_bounds(const struct mt_symbol_table *table, uint64_t address)
{
    const struct mt_address_range *range = mt_address_ranges_find(table->ranges, address);
    return range ? (struct mt_bounds){range->low, range->high} : (struct mt_bounds){0};
}

static bool read_symbol(const struct mt_symbol_table *table, size_t item, struct mt_elf_symbol *symbol)
{
    const struct symbol_source *source = &table->sources[item % SOURCES];
    GElf_Sym entry;
    if (!gelf_getsym(source->entries, (int)(item / SOURCES), &entry))
        return false;
    symbol->name = elf_strptr(source->elf, source->names, entry.st_name);
    symbol->exported = GELF_ST_BIND(entry.st_info) != STB_LOCAL;
    return symbol->name && *symbol->name && *symbol->name != '@';
}

/* Lower is better: `strdup` before `__strdup` before `__GI___strdup`. Functions that the linker merged differ
 * only by `preferred`, the one that the debug information describes. */
static uint64_t name_rank(const struct mt_elf_symbol *symbol, const char *preferred)
{
    uint64_t underscores = MIN(strspn(symbol->name, "_"), 3);
    uint64_t other = g_strcmp0(symbol->name, preferred) != 0;
    return underscores << 34 | (uint64_t)!symbol->exported << 33 | other << 32 | strcspn(symbol->name, "@");
}

static bool is_better(const struct mt_elf_symbol *alias, const struct mt_elf_symbol *best,
                      const char *preferred)
{
    uint64_t own = name_rank(alias, preferred), other = name_rank(best, preferred);
    return own != other ? own < other : strcmp(alias->name, best->name) < 0;
}

bool mt_symbol_table_find(const struct mt_symbol_table *table, uint64_t address, const char *preferred,
                          struct mt_elf_symbol *found, GString *aliases)
{
    *found = (struct mt_elf_symbol){0};
    const struct mt_address_range *innermost = mt_address_ranges_find(table->ranges, address);
    for (const struct mt_address_range *range = innermost; range && range->low == innermost->low;
         range = mt_address_ranges_next(table->ranges, address, range)) {
        struct mt_elf_symbol alias;
        if (!read_symbol(table, range->item, &alias))
            continue;
        /* The linker may merge thousands of equal functions. */
        if (aliases->len < MOST_ALIAS_BYTES)
            g_string_append(aliases->len ? g_string_append_c(aliases, '\n') : aliases, alias.name);
        if (!found->name || is_better(&alias, found, preferred))
            *found = alias;
    }
    return found->name != NULL;
}
