#include "symbols/dwarf_index.h"

#include <dwarf.h>

enum { MAX_NESTING = 1000, NO_SCOPE = -1 };

/* A namespace, type or function. */
struct dwarf_scope {
    Dwarf_Die entry;
    int parent;
    bool damaged;
    GArray *inlined; /* of struct inlined_range, in the tree's order; NULL until asked for */
};

struct inlined_range {
    uint64_t low, high;
    Dwarf_Die entry;
    unsigned depth; /* the number of inlined calls around it */
};

struct indexed_unit {
    GArray *scopes;                    /* of struct dwarf_scope, in the order of the file */
    GArray *functions;                 /* ranges; the item is an index into scopes */
    const struct mt_split_unit *split; /* NULL for an ordinary unit */
    bool damaged;
};

/* A unit of the module's own file. */
struct listed_unit {
    Dwarf_Die top;
    struct indexed_unit *indexed; /* that has its functions; NULL until asked for */
    bool lacks_split_unit;
    const struct mt_split_unit *split;
};

struct mt_dwarf_index {
    const GArray *code;
    struct mt_split_dwarf *split;
    GArray *listed;       /* of struct listed_unit */
    GArray *unit_ranges;  /* the item is an index into listed */
    GHashTable *units;    /* Dwarf_CU to struct indexed_unit */
    GHashTable *splits;   /* Dwarf_CU to the struct mt_split_unit that it is */
    uint64_t dropped_end; /* how far the code that the linker dropped reaches from address 0 */
    bool damaged;         /* some units could not be listed */
};

/* A function that the linker dropped keeps its entry, moved to address 0, from where it can reach over real
 * code. So a range counts only if it starts in code. Returns false if the ranges cannot be read. */
static bool add_ranges(struct mt_dwarf_index *index, const struct mt_split_unit *split, GArray *ranges,
                       Dwarf_Die *entry, size_t item)
{
    Dwarf_Addr base, low, high;
    ptrdiff_t at = 0;
    while ((at = mt_split_unit_ranges(split, entry, at, &base, &low, &high)) > 0) {
        if (mt_address_ranges_find(index->code, low))
            mt_address_ranges_add(ranges, low, high, item);
        else if (low == 0 && ranges == index->unit_ranges)
            index->dropped_end = MAX(index->dropped_end, high);
    }
    return at == 0;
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

static void list_units(struct mt_dwarf_index *index, Dwarf *dwarf)
{
    struct listed_unit listed = {0};
    uint8_t type;
    int rc;
    for (Dwarf_CU *unit = NULL;
         (rc = dwarf_get_units(dwarf, unit, &unit, NULL, &type, &listed.top, NULL)) == 0;) {
        /* libdw takes a skeleton of DWARF 4 that has children for a split unit. */
        if (!listed.top.addr || dwarf_tag(&listed.top) == DW_TAG_invalid) {
            index->damaged = true;
        } else if (type == DW_UT_compile || type == DW_UT_skeleton || type == DW_UT_split_compile) {
            index->damaged |= !add_ranges(index, NULL, index->unit_ranges, &listed.top, index->listed->len);
            g_array_append_val(index->listed, listed);
        }
    }
    index->damaged |= rc < 0 || index->listed->len == 0;
    mt_address_ranges_sort(index->unit_ranges);
}

struct mt_dwarf_index *mt_dwarf_index_new(Dwarf *dwarf, const GArray *code, struct mt_split_dwarf *split)
{
    struct mt_dwarf_index *index = g_new0(struct mt_dwarf_index, 1);
    index->code = code;
    index->split = split;
    index->listed = g_array_new(FALSE, FALSE, sizeof(struct listed_unit));
    index->unit_ranges = mt_address_ranges_new();
    index->units = g_hash_table_new_full(NULL, NULL, NULL, free_unit);
    index->splits = g_hash_table_new(NULL, NULL);
    list_units(index, dwarf);
    return index;
}

void mt_dwarf_index_free(struct mt_dwarf_index *index)
{
    if (!index)
        return;
    g_array_unref(index->listed);
    g_array_unref(index->unit_ranges);
    g_hash_table_unref(index->units);
    g_hash_table_unref(index->splits);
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
static void collect_scopes(struct mt_dwarf_index *index, struct indexed_unit *unit, Dwarf_Die *outer,
                           int parent, unsigned nesting)
{
    Dwarf_Die entry;
    int rc = nesting > MAX_NESTING ? -1 : dwarf_child(outer, &entry);
    for (; rc == 0; rc = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        if (is_scope(tag)) {
            struct dwarf_scope scope = {.entry = entry, .parent = parent};
            guint number = unit->scopes->len;
            g_array_append_val(unit->scopes, scope);
            if (tag == DW_TAG_subprogram) {
                if (dwarf_hasattr(&entry, DW_AT_declaration) && !dwarf_hasattr(&entry, DW_AT_low_pc))
                    continue;
                unit->damaged |= !add_ranges(index, unit->split, unit->functions, &entry, number);
            }
            collect_scopes(index, unit, &entry, (int)number, nesting + 1);
        } else if (tag == DW_TAG_lexical_block) {
            collect_scopes(index, unit, &entry, parent, nesting + 1);
        }
    }
    unit->damaged |= rc < 0;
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
    unit->split = g_hash_table_lookup(index->splits, entry->cu);
    Dwarf_Die top;
    if (dwarf_diecu(entry, &top, NULL, NULL))
        collect_scopes(index, unit, &top, NO_SCOPE, 0);
    mt_address_ranges_sort(unit->functions);
    g_hash_table_insert(index->units, entry->cu, unit);
    return unit;
}

/* GCC may give an inlined call an empty range where it is entered. At the unit's first address that is two
 * zeros, which before DWARF 5 end a list. Returns where such a list goes on, or 0. */
static ptrdiff_t past_false_end(Dwarf_Die *call, Dwarf_Addr base)
{
    Dwarf_Half version;
    uint8_t address_bytes;
    Dwarf_Attribute attribute;
    Dwarf_Word list;
    Dwarf_Addr entered;
    bool is_false = dwarf_cu_info(call->cu, &version, NULL, NULL, NULL, NULL, &address_bytes, NULL) == 0 &&
                    version < 5 && dwarf_formudata(dwarf_attr(call, DW_AT_ranges, &attribute), &list) == 0 &&
                    dwarf_formaddr(dwarf_attr(call, DW_AT_entry_pc, &attribute), &entered) == 0 &&
                    entered == base;
    return is_false ? (ptrdiff_t)(list + address_bytes + address_bytes) : 0;
}

static void add_inlined(const struct mt_split_unit *split, struct dwarf_scope *function,
                        struct inlined_range call)
{
    Dwarf_Addr base = 0;
    ptrdiff_t at = mt_split_unit_ranges(split, &call.entry, 0, &base, &call.low, &call.high);
    ptrdiff_t rest = at == 0 ? past_false_end(&call.entry, base) : 0;
    if (rest)
        at = dwarf_ranges(&call.entry, rest, &base, &call.low, &call.high);
    for (; at > 0; at = dwarf_ranges(&call.entry, at, &base, &call.low, &call.high))
        g_array_append_val(function->inlined, call);
    function->damaged |= at < 0;
}

static void collect_inlined(const struct mt_split_unit *split, struct dwarf_scope *function, Dwarf_Die *outer,
                            unsigned depth, unsigned nesting)
{
    Dwarf_Die entry;
    int rc = nesting > MAX_NESTING ? -1 : dwarf_child(outer, &entry);
    for (; rc == 0; rc = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_inlined_subroutine) {
            add_inlined(split, function, (struct inlined_range){.entry = entry, .depth = depth});
            collect_inlined(split, function, &entry, depth + 1, nesting + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
            collect_inlined(split, function, &entry, depth, nesting + 1);
        }
    }
    function->damaged |= rc < 0;
}

static enum mt_dwarf_answer append_chain(const struct indexed_unit *unit, size_t number, uint64_t address,
                                         GArray *chain)
{
    struct dwarf_scope *function = &g_array_index(unit->scopes, struct dwarf_scope, number);
    if (!function->inlined) {
        function->inlined = g_array_new(FALSE, FALSE, sizeof(struct inlined_range));
        collect_inlined(unit->split, function, &function->entry, 0, 0);
    }
    if (function->damaged)
        return MT_DWARF_DAMAGED;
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
    return MT_DWARF_FOUND;
}

/* Without its split unit, a skeleton may still describe some functions (-fsplit-dwarf-inlining). */
static Dwarf_Die full_unit(struct mt_dwarf_index *index, struct listed_unit *listed)
{
    if (!listed->split && !listed->lacks_split_unit && mt_split_dwarf_file_name(&listed->top)) {
        listed->split = mt_split_dwarf_find(index->split, &listed->top);
        listed->lacks_split_unit = !listed->split;
        if (listed->split)
            g_hash_table_insert(index->splits, listed->split->top.cu, (void *)listed->split);
    }
    return listed->split ? listed->split->top : listed->top;
}

bool mt_dwarf_index_unit(struct mt_dwarf_index *index, size_t number, Dwarf_Die *top)
{
    if (number < index->listed->len)
        *top = full_unit(index, &g_array_index(index->listed, struct listed_unit, number));
    return number < index->listed->len;
}

/* gold moves a dropped section to address 0 as a whole, so its later functions do start in real code. As far
 * as dropped code reaches, only an entry that has the real function's bounds counts. */
static const struct mt_address_range *live_function(const struct mt_dwarf_index *index,
                                                    const GArray *functions, uint64_t address,
                                                    struct mt_bounds real)
{
    const struct mt_address_range *range = mt_address_ranges_find(functions, address);
    while (range && address < index->dropped_end && (range->low != real.low || range->high != real.high))
        range = mt_address_ranges_next(functions, address, range);
    return range;
}

enum mt_dwarf_answer mt_dwarf_index_find(struct mt_dwarf_index *index, uint64_t address,
                                         struct mt_bounds function, Dwarf_Die *unit, GArray *chain)
{
    const struct mt_address_range *range = mt_address_ranges_find(index->unit_ranges, address);
    if (!range)
        return index->damaged ? MT_DWARF_DAMAGED : MT_DWARF_NOT_COVERED;
    enum mt_dwarf_answer answer = MT_DWARF_FOUND;
    for (; range; range = mt_address_ranges_next(index->unit_ranges, address, range)) {
        struct listed_unit *listed = &g_array_index(index->listed, struct listed_unit, range->item);
        if (!listed->indexed) {
            Dwarf_Die top = full_unit(index, listed);
            listed->indexed = unit_of(index, &top);
        }
        const GArray *functions = listed->indexed->functions;
        const struct mt_address_range *found = live_function(index, functions, address, function);
        if (found) {
            *unit = listed->top;
            return append_chain(listed->indexed, found->item, address, chain);
        }
        if (answer != MT_DWARF_FOUND)
            continue;
        /* A line alone may be an inlined call's, and would then be shown beside the wrong function. */
        *unit = listed->top;
        if (listed->lacks_split_unit)
            answer = MT_DWARF_NO_SPLIT_UNIT;
        else if (listed->indexed->damaged)
            answer = MT_DWARF_DAMAGED;
        else if (mt_address_ranges_find(functions, address))
            answer = MT_DWARF_NOT_COVERED;
    }
    return answer;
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
