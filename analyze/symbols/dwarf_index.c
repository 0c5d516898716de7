#include "symbols/dwarf_index.h"

#include "symbols/address_ranges.h"

#include <dwarf.h>

enum { MAX_NESTING = 1000, NO_SCOPE = -1 };

/* A namespace, type or function. */
struct dwarf_scope {
    Dwarf_Die entry;
    int parent;
    GArray *inlined; /* of struct inlined_range, in the tree's order; NULL until asked for */
};

struct inlined_range {
    uint64_t low, high;
    Dwarf_Die entry;
    unsigned depth; /* the number of inlined calls around it */
};

struct indexed_unit {
    GArray *scopes;    /* of struct dwarf_scope, in the order of the file */
    GArray *functions; /* ranges; the item is an index into scopes */
};

struct mt_dwarf_index {
    GArray *code;         /* ranges of the executable sections */
    GArray *unit_entries; /* of Dwarf_Die */
    GArray *unit_ranges;  /* the item is an index into unit_entries */
    GHashTable *units;    /* Dwarf_CU to struct indexed_unit */
};

static GArray *find_code(Elf *elf)
{
    GArray *code = mt_address_ranges_new();
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            mt_address_ranges_add(code, header.sh_addr, header.sh_addr + header.sh_size, 0);
    mt_address_ranges_sort(code);
    return code;
}

/* A function that the linker dropped keeps its entry, moved to address 0, from where it can reach over real
 * code. So a range counts only if it starts in code. */
static void add_ranges(const struct mt_dwarf_index *index, GArray *ranges, Dwarf_Die *entry, size_t item)
{
    Dwarf_Addr base, low, high;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &low, &high)) > 0;)
        if (mt_address_ranges_find(index->code, low))
            mt_address_ranges_add(ranges, low, high, item);
}

static void clear_scope(void *data)
{
    struct dwarf_scope *scope = data;
    g_clear_pointer(&scope->inlined, g_array_unref);
}

static void free_unit(void *data)
{
    struct indexed_unit *unit = data;
    g_array_unref(unit->scopes);
    g_array_unref(unit->functions);
    g_free(unit);
}

struct mt_dwarf_index *mt_dwarf_index_new(Dwarf *dwarf)
{
    struct mt_dwarf_index *index = g_new0(struct mt_dwarf_index, 1);
    index->code = find_code(dwarf_getelf(dwarf));
    index->unit_entries = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    index->unit_ranges = mt_address_ranges_new();
    index->units = g_hash_table_new_full(NULL, NULL, NULL, free_unit);
    Dwarf_Die entry;
    uint8_t type;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, &type, &entry, NULL) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        add_ranges(index, index->unit_ranges, &entry, index->unit_entries->len);
        g_array_append_val(index->unit_entries, entry);
    }
    mt_address_ranges_sort(index->unit_ranges);
    return index;
}

void mt_dwarf_index_free(struct mt_dwarf_index *index)
{
    if (!index)
        return;
    g_array_unref(index->code);
    g_array_unref(index->unit_entries);
    g_array_unref(index->unit_ranges);
    g_hash_table_unref(index->units);
    g_free(index);
}

static bool is_scope(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

/* Functions can be nested anywhere: GCC puts a lambda's code in its type, in a block of the enclosing
 * function. */
static void collect_scopes(const struct mt_dwarf_index *index, struct indexed_unit *unit, Dwarf_Die *outer,
                           int parent, unsigned nesting)
{
    Dwarf_Die entry;
    if (nesting > MAX_NESTING || dwarf_child(outer, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (is_scope(tag)) {
            struct dwarf_scope scope = {.entry = entry, .parent = parent};
            guint number = unit->scopes->len;
            g_array_append_val(unit->scopes, scope);
            if (tag == DW_TAG_subprogram) {
                if (dwarf_hasattr(&entry, DW_AT_declaration) && !dwarf_hasattr(&entry, DW_AT_low_pc))
                    continue;
                add_ranges(index, unit->functions, &entry, number);
            }
            collect_scopes(index, unit, &entry, (int)number, nesting + 1);
        } else if (tag == DW_TAG_lexical_block) {
            collect_scopes(index, unit, &entry, parent, nesting + 1);
        }
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static struct indexed_unit *unit_of(struct mt_dwarf_index *index, Dwarf_Die *entry)
{
    struct indexed_unit *unit = g_hash_table_lookup(index->units, entry->cu);
    if (unit)
        return unit;
    unit = g_new0(struct indexed_unit, 1);
    unit->scopes = g_array_new(FALSE, FALSE, sizeof(struct dwarf_scope));
    g_array_set_clear_func(unit->scopes, clear_scope);
    unit->functions = mt_address_ranges_new();
    Dwarf_Die top;
    if (dwarf_diecu(entry, &top, NULL, NULL))
        collect_scopes(index, unit, &top, NO_SCOPE, 0);
    mt_address_ranges_sort(unit->functions);
    g_hash_table_insert(index->units, entry->cu, unit);
    return unit;
}

static void collect_inlined(GArray *inlined, Dwarf_Die *outer, unsigned depth, unsigned nesting)
{
    Dwarf_Die entry;
    if (nesting > MAX_NESTING || dwarf_child(outer, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_inlined_subroutine) {
            struct inlined_range range = {.entry = entry, .depth = depth};
            Dwarf_Addr base;
            for (ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &range.low, &range.high)) > 0;)
                g_array_append_val(inlined, range);
            collect_inlined(inlined, &entry, depth + 1, nesting + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
            collect_inlined(inlined, &entry, depth, nesting + 1);
        }
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static void append_chain(struct dwarf_scope *function, uint64_t address, GArray *chain)
{
    if (!function->inlined) {
        function->inlined = g_array_new(FALSE, FALSE, sizeof(struct inlined_range));
        collect_inlined(function->inlined, &function->entry, 0, 0);
    }
    g_array_append_val(chain, function->entry);
    const struct inlined_range *caller = NULL;
    for (guint i = 0; i < function->inlined->len; i++) {
        const struct inlined_range *range = &g_array_index(function->inlined, struct inlined_range, i);
        if (caller && range->depth <= caller->depth && range->entry.addr != caller->entry.addr)
            break; /* past all that is inlined into the caller */
        if (range->low <= address && address < range->high && (!caller || range->depth > caller->depth)) {
            g_array_append_vals(chain, &range->entry, 1);
            caller = range;
        }
    }
}

/* With -gsplit-dwarf, a unit holds only lines and ranges, and its functions are in a .dwo file. */
static Dwarf_Die full_unit(Dwarf_Die *unit)
{
    uint8_t type;
    Dwarf_Die split;
    bool is_split = dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
                    type == DW_UT_skeleton && split.addr;
    return is_split ? split : *unit;
}

bool mt_dwarf_index_find(struct mt_dwarf_index *index, uint64_t address, Dwarf_Die *unit, GArray *chain)
{
    const struct mt_address_range *first = mt_address_ranges_find(index->unit_ranges, address);
    for (const struct mt_address_range *range = first; range;
         range = mt_address_ranges_next(index->unit_ranges, address, range)) {
        *unit = g_array_index(index->unit_entries, Dwarf_Die, range->item);
        Dwarf_Die full = full_unit(unit);
        struct indexed_unit *indexed = unit_of(index, &full);
        const struct mt_address_range *function = mt_address_ranges_find(indexed->functions, address);
        if (function) {
            append_chain(&g_array_index(indexed->scopes, struct dwarf_scope, function->item), address, chain);
            break;
        }
    }
    return first != NULL;
}

static int by_position(const void *left, const void *right)
{
    const char *a = ((const struct dwarf_scope *)left)->entry.addr,
               *b = ((const struct dwarf_scope *)right)->entry.addr;
    return (a > b) - (a < b);
}

bool mt_dwarf_index_scope(struct mt_dwarf_index *index, Dwarf_Die *entry, Dwarf_Die *scope)
{
    GArray *scopes = unit_of(index, entry)->scopes;
    struct dwarf_scope wanted = {.entry = *entry};
    guint at;
    if (!g_array_binary_search(scopes, &wanted, by_position, &at))
        return false;
    int parent = g_array_index(scopes, struct dwarf_scope, at).parent;
    if (parent != NO_SCOPE)
        *scope = g_array_index(scopes, struct dwarf_scope, parent).entry;
    return parent != NO_SCOPE;
}
