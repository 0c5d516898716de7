#include "symbols/dwarf_catalog.h"

#include "base/map.h"
#include "symbols/type_name.h"

enum { MAX_NESTING = 200 };

struct named_entry {
    Dwarf_Die entry;
    uint64_t bytes, line; /* tell types with one name apart */
    bool is_ambiguous;
};

struct mt_dwarf_catalog {
    struct mt_dwarf_index *index;
    struct mt_symbol_names *names;
    GArray *places;                          /* of struct mt_dwarf_place, sorted */
    GArray *named;                           /* of struct named_entry */
    struct mt_map definitions, declarations; /* the key of a name, to 1 + an index in `named` */
    const char *read_up_to;                  /* in the unit that is being read */
};

/* What lies around an entry. */
struct surroundings {
    uint64_t key;         /* of the names of its scopes */
    const char *function; /* the innermost, or NULL */
    bool is_private;      /* another unit may give the same name to another type */
    bool is_rust;         /* its units define all the types that they use */
    unsigned nesting;
};

static bool is_address(uint8_t operation)
{
    return operation == DW_OP_addr || operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index;
}

static bool is_offset(uint8_t operation)
{
    return operation == DW_OP_const4u || operation == DW_OP_const8u || operation == DW_OP_constx ||
           operation == DW_OP_GNU_const_index;
}

static bool read_operand(Dwarf_Attribute *location, const Dwarf_Op *operation, uint64_t *value)
{
    *value = operation->number;
    if (operation->atom == DW_OP_addr || operation->atom == DW_OP_const4u || operation->atom == DW_OP_const8u)
        return true;
    Dwarf_Attribute indexed;
    if (dwarf_getlocation_attr(location, operation, &indexed) != 0)
        return false;
    return dwarf_formaddr(&indexed, value) == 0 || dwarf_formudata(&indexed, value) == 0;
}

/* Whether the operations from `at` to `end` name a fixed place in memory, and nothing else. */
static bool read_place(Dwarf_Attribute *location, const Dwarf_Op *at, const Dwarf_Op *end,
                       struct mt_dwarf_place *place)
{
    if (at == end || !(is_address(at->atom) || is_offset(at->atom)) ||
        !read_operand(location, at, &place->address))
        return false;
    bool needs_thread = is_offset(at++->atom);
    place->is_thread_local =
        at < end && (at->atom == DW_OP_form_tls_address || at->atom == DW_OP_GNU_push_tls_address);
    at += place->is_thread_local;
    if (at < end && at->atom == DW_OP_plus_uconst)
        place->address += at++->number;
    return at == end && (place->is_thread_local || !needs_thread);
}

static void add_places(struct mt_dwarf_catalog *catalog, Dwarf_Attribute *location,
                       struct mt_dwarf_place place)
{
    /* Most variables are on the stack, and libdw would keep each expression that it parses. */
    Dwarf_Block code;
    if (dwarf_formblock(location, &code) != 0 || code.length == 0 ||
        !(is_address(*code.data) || is_offset(*code.data) || (*code.data == DW_OP_piece && code.length > 4)))
        return;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_getlocation(location, &operations, &count) != 0)
        return;
    const Dwarf_Op *start = operations, *end = operations + count;
    for (const Dwarf_Op *at = start; at < end; at++) {
        if (at->atom == DW_OP_bit_piece)
            return;
        if (at->atom != DW_OP_piece)
            continue;
        place.piece_bytes = at->number;
        if (read_place(location, start, at, &place))
            g_array_append_val(catalog->places, place);
        place.piece_offset += at->number;
        start = at + 1;
    }
    if (start == operations && read_place(location, start, end, &place))
        g_array_append_val(catalog->places, place);
}

static void add_named(struct mt_dwarf_catalog *catalog, struct mt_map *map, uint64_t key,
                      struct named_entry named)
{
    uint64_t *number = mt_map_claim(map, key);
    if (!*number)
        *number = g_array_append_val(catalog->named, named)->len;
    struct named_entry *first = &g_array_index(catalog->named, struct named_entry, *number - 1);
    first->is_ambiguous |= first->bytes != named.bytes || first->line != named.line;
}

static void add_variable(struct mt_dwarf_catalog *catalog, Dwarf_Die *variable,
                         const struct surroundings *around)
{
    Dwarf_Attribute location;
    if (dwarf_attr(variable, DW_AT_location, &location))
        add_places(catalog, &location,
                   (struct mt_dwarf_place){.variable = *variable, .function = around->function});
    if (around->function || !dwarf_hasattr(variable, DW_AT_external))
        return;
    const char *symbol = mt_dwarf_linkage_name(variable);
    if (!symbol && !around->key)
        symbol = mt_dwarf_text(variable, DW_AT_name);
    if (symbol)
        add_named(catalog, &catalog->declarations, mt_type_name_key(0, symbol),
                  (struct named_entry){.entry = *variable});
}

/* Returns the key of its name, or 0. */
static uint64_t add_record(struct mt_dwarf_catalog *catalog, Dwarf_Die *record,
                           const struct surroundings *around)
{
    const char *name = around->function || around->is_rust ? NULL : mt_dwarf_text(record, DW_AT_name);
    if (!name)
        return 0;
    uint64_t key =
        dwarf_hasattr(record, DW_AT_specification)
            ? mt_type_name_key(0, mt_dwarf_qualified_name(catalog->index, catalog->names, record, name))
            : mt_type_name_key(around->key, name);
    struct named_entry named = {.entry = *record};
    if (around->is_private)
        mt_dwarf_number(record, DW_AT_decl_line, &named.line);
    if (mt_dwarf_number(record, DW_AT_byte_size, &named.bytes) && !dwarf_hasattr(record, DW_AT_declaration))
        add_named(catalog, &catalog->definitions, key, named);
    return key;
}

/* Adds the entry. Returns whether its children matter, and sets what lies around them. */
static bool add_entry(struct mt_dwarf_catalog *catalog, Dwarf_Die *entry, struct surroundings *around)
{
    int tag = dwarf_tag(entry);
    if (tag == DW_TAG_variable) {
        add_variable(catalog, entry, around);
    } else if (tag == DW_TAG_namespace) {
        const char *name = mt_dwarf_text(entry, DW_AT_name);
        around->key = mt_type_name_key(around->key, name ? name : "(anonymous namespace)");
        around->is_private |= !name;
        return true;
    } else if (mt_dwarf_is_record(tag)) {
        uint64_t key = add_record(catalog, entry, around);
        around->key = key ? key : mt_type_name_key(around->key, "{unnamed type}");
        return true;
    } else if (tag == DW_TAG_subprogram && dwarf_haschildren(entry) > 0 &&
               !dwarf_hasattr(entry, DW_AT_declaration)) {
        const char *name = mt_dwarf_text(entry, DW_AT_name);
        around->function = name ? name : "";
        return true;
    }
    return tag == DW_TAG_lexical_block;
}

static void add_children(struct mt_dwarf_catalog *catalog, Dwarf_Die *parent, struct surroundings around)
{
    Dwarf_Die entry;
    int rc = around.nesting++ > MAX_NESTING ? -1 : dwarf_child(parent, &entry);
    /* In a damaged file, a sibling may lie among the children that were just read. */
    for (; rc == 0 && (const char *)entry.addr > catalog->read_up_to; rc = dwarf_siblingof(&entry, &entry)) {
        catalog->read_up_to = entry.addr;
        struct surroundings inside = around;
        if (add_entry(catalog, &entry, &inside))
            add_children(catalog, &entry, inside);
    }
}

static void add_unit(struct mt_dwarf_catalog *catalog, Dwarf_Die *top)
{
    catalog->read_up_to = top->addr;
    add_children(catalog, top,
                 (struct surroundings){.is_private = !mt_dwarf_has_scoped_names(top),
                                       .is_rust = mt_dwarf_language(top) == DW_LANG_Rust});
}

/* The units that dwz and -fdebug-types-section make. */
static void add_shared_units(struct mt_dwarf_catalog *catalog, Dwarf *dwarf)
{
    Dwarf_Die top;
    uint8_t type;
    for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &top, NULL) == 0;)
        if (top.addr && (type == DW_UT_partial || type == DW_UT_type))
            add_unit(catalog, &top);
}

static int by_address(const void *left, const void *right)
{
    const struct mt_dwarf_place *a = left, *b = right;
    if (a->is_thread_local != b->is_thread_local)
        return a->is_thread_local - b->is_thread_local;
    return (a->address > b->address) - (a->address < b->address);
}

struct mt_dwarf_catalog *mt_dwarf_catalog_new(Dwarf *dwarf, struct mt_dwarf_index *index,
                                              struct mt_symbol_names *names)
{
    struct mt_dwarf_catalog *catalog = g_new0(struct mt_dwarf_catalog, 1);
    catalog->index = index;
    catalog->names = names;
    catalog->places = g_array_new(FALSE, FALSE, sizeof(struct mt_dwarf_place));
    catalog->named = g_array_new(FALSE, FALSE, sizeof(struct named_entry));
    Dwarf_Die top;
    for (size_t i = 0; mt_dwarf_index_unit(index, i, &top); i++)
        add_unit(catalog, &top);
    add_shared_units(catalog, dwarf);
    add_shared_units(catalog, dwarf_getalt(dwarf));
    g_array_sort(catalog->places, by_address);
    return catalog;
}

void mt_dwarf_catalog_free(struct mt_dwarf_catalog *catalog)
{
    if (!catalog)
        return;
    g_array_unref(catalog->places);
    g_array_unref(catalog->named);
    mt_map_clear(&catalog->definitions);
    mt_map_clear(&catalog->declarations);
    g_free(catalog);
}

/* How many places come before `wanted`, with or without those that equal it. */
static size_t count_before(const GArray *places, const struct mt_dwarf_place *wanted, bool with_equals)
{
    size_t low = 0, high = places->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_address(&g_array_index(places, struct mt_dwarf_place, middle), wanted) < (int)with_equals)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct mt_dwarf_place *mt_dwarf_catalog_places(const struct mt_dwarf_catalog *catalog, bool is_thread_local,
                                               uint64_t address, size_t *count)
{
    struct mt_dwarf_place *all = (void *)catalog->places->data;
    size_t end =
        count_before(catalog->places,
                     &(struct mt_dwarf_place){.is_thread_local = is_thread_local, .address = address}, true);
    *count = 0;
    if (end == 0 || all[end - 1].is_thread_local != is_thread_local)
        return NULL;
    *count = end - count_before(catalog->places, &all[end - 1], false);
    return &all[end - *count];
}

static bool find_named(const struct mt_dwarf_catalog *catalog, const struct mt_map *map, const char *name,
                       Dwarf_Die *entry)
{
    uint64_t number = mt_map_get(map, mt_type_name_key(0, name));
    if (!number)
        return false;
    const struct named_entry *named = &g_array_index(catalog->named, struct named_entry, number - 1);
    *entry = named->entry;
    return !named->is_ambiguous;
}

bool mt_dwarf_catalog_declaration(const struct mt_dwarf_catalog *catalog, const char *symbol,
                                  Dwarf_Die *variable)
{
    return find_named(catalog, &catalog->declarations, symbol, variable);
}

bool mt_dwarf_catalog_definition(const struct mt_dwarf_catalog *catalog, const char *name, Dwarf_Die *type)
{
    return find_named(catalog, &catalog->definitions, name, type);
}
