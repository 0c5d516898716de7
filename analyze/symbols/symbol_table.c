#include "symbols/symbol_table.h"

#include "symbols/address_ranges.h"

enum { MOST_ALIAS_BYTES = 4096 };

struct mt_symbol_table {
    Elf *elf;
    Elf_Data *entries;
    size_t names; /* the string section's index */
    GArray *ranges;
};

/* Functions written in assembly often have a size and no type. */
static bool is_code(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

struct mt_symbol_table *mt_symbol_table_new(Elf *elf, Elf_Scn *section)
{
    struct mt_symbol_table *table = g_new0(struct mt_symbol_table, 1);
    table->elf = elf;
    table->ranges = mt_address_ranges_new();
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return table;
    table->entries = elf_getdata(section, NULL);
    table->names = header.sh_link;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table->entries, i, &symbol); i++)
        if (is_code(&symbol))
            mt_address_ranges_add(table->ranges, symbol.st_value, symbol.st_value + symbol.st_size,
                                  (size_t)i);
    mt_address_ranges_sort(table->ranges);
    return table;
}

void mt_symbol_table_free(struct mt_symbol_table *table)
{
    if (table)
        g_array_unref(table->ranges);
    g_free(table);
}

static bool read_symbol(const struct mt_symbol_table *table, size_t index, struct mt_elf_symbol *symbol)
{
    GElf_Sym entry;
    if (!gelf_getsym(table->entries, (int)index, &entry))
        return false;
    symbol->name = elf_strptr(table->elf, table->names, entry.st_name);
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
