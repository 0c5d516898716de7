#include "symbols/split_dwarf.h"

#include "symbols/elf_file.h"

#include <dwarf.h>

/* The columns of a package's index. Version 2, GNU's, has something else in the last. */
enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8 };

/* In .debug_rnglists, between a table's length and its offsets. */
enum { RANGE_TABLE_HEADER_BYTES = 8 };

struct split_file {
    Elf *elf;
    struct mt_dwarf_sections sections;
};

struct mt_split_dwarf {
    const struct mt_dwarf_sections *skeletons;
    const struct mt_module_files *files;
    struct mt_locator *locator;
    GPtrArray *packages;     /* their possible paths; NULL until needed */
    GHashTable *split_files; /* path to struct split_file, or to NULL if it is of no use */
    GPtrArray *units;
};

static void free_file(void *data)
{
    struct split_file *file = data;
    if (!file)
        return;
    mt_dwarf_sections_clear(&file->sections);
    elf_end(file->elf);
    g_free(file);
}

static void free_unit(void *data)
{
    struct mt_split_unit *unit = data;
    mt_dwarf_view_close(&unit->view);
    g_free(unit);
}

struct mt_split_dwarf *mt_split_dwarf_new(const struct mt_dwarf_sections *sections,
                                          const struct mt_module_files *files, struct mt_locator *locator)
{
    struct mt_split_dwarf *split = g_new(struct mt_split_dwarf, 1);
    *split = (struct mt_split_dwarf){
        .skeletons = sections,
        .files = files,
        .locator = locator,
        .split_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file),
        .units = g_ptr_array_new_with_free_func(free_unit),
    };
    return split;
}

void mt_split_dwarf_free(struct mt_split_dwarf *split)
{
    if (!split)
        return;
    g_ptr_array_unref(split->units);
    g_hash_table_unref(split->split_files);
    g_clear_pointer(&split->packages, g_ptr_array_unref);
    g_free(split);
}

/* DWARF 5's attribute, or the GNU extension to DWARF 4 that it came from. */
static Dwarf_Attribute *either(Dwarf_Die *entry, unsigned standard, unsigned gnu, Dwarf_Attribute *attribute)
{
    return dwarf_attr(entry, standard, attribute) ? attribute : dwarf_attr(entry, gnu, attribute);
}

const char *mt_split_dwarf_file_name(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(either(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
}

static const struct split_file *file_at(struct mt_split_dwarf *split, const char *path)
{
    void *known;
    if (g_hash_table_lookup_extended(split->split_files, path, NULL, &known))
        return known;
    struct stat status;
    struct split_file *file = g_new0(struct split_file, 1);
    file->elf = mt_elf_open(path, &status);
    if (!file->elf || mt_dwarf_sections_read(&file->sections, file->elf, ".dwo"))
        g_clear_pointer(&file, free_file);
    g_hash_table_insert(split->split_files, g_strdup(path), file);
    return file;
}

static uint64_t element(struct mt_cursor array, uint64_t index, size_t bytes)
{
    array = mt_span_from(array, index * bytes);
    return mt_take_fixed(&array, bytes);
}

/* Searches a package's hash table (DWARF 5, section 7.3.5.3). Rows count from 1; 0 is none. */
static uint64_t row_of(struct mt_cursor ids, struct mt_cursor rows, uint64_t id)
{
    uint64_t slots = mt_span_bytes(ids) / 8, slot = id;
    for (uint64_t tries = 0; tries < slots; tries++, slot += id >> 32 | 1) {
        uint64_t row = element(rows, slot & (slots - 1), 4);
        if (!row || element(ids, slot & (slots - 1), 8) == id)
            return row;
    }
    return 0;
}

/* Narrows a package's sections to one unit's parts of them. */
static bool select_from_package(struct mt_cursor sections[MT_DWARF_SECTION_COUNT], uint64_t id)
{
    struct mt_cursor index = sections[MT_DWARF_CU_INDEX];
    uint64_t version = mt_take_fixed(&index, 4), columns = mt_take_fixed(&index, 4);
    uint64_t units = mt_take_fixed(&index, 4), slots = mt_take_fixed(&index, 4);
    struct mt_cursor ids = mt_take_span(&index, 8 * slots), rows = mt_take_span(&index, 4 * slots);
    struct mt_cursor kinds = mt_take_span(&index, 4 * columns);
    struct mt_cursor offsets = mt_take_span(&index, 4 * columns * units);
    struct mt_cursor sizes = mt_take_span(&index, 4 * columns * units);
    uint64_t row = index.overrun || (version != 2 && version != 5) ? 0 : row_of(ids, rows, id);
    if (row == 0 || row > units)
        return false;
    for (uint64_t column = 0; column < columns; column++) {
        uint64_t kind = element(kinds, column, 4), cell = (row - 1) * columns + column;
        struct mt_cursor *section = kind == COLUMN_INFO          ? &sections[MT_DWARF_INFO]
                                    : kind == COLUMN_ABBREV      ? &sections[MT_DWARF_ABBREV]
                                    : kind == COLUMN_STR_OFFSETS ? &sections[MT_DWARF_STR_OFFSETS]
                                    : kind == COLUMN_RNGLISTS && version == 5 ? &sections[MT_DWARF_RNGLISTS]
                                                                              : NULL;
        if (!section)
            continue;
        struct mt_cursor rest = mt_span_from(*section, element(offsets, cell, 4));
        *section = mt_take_span(&rest, element(sizes, cell, 4));
        if (rest.overrun)
            return false;
    }
    /* A type unit would be read with this unit's abbreviations and strings. */
    sections[MT_DWARF_TYPES] = (struct mt_cursor){0};
    return true;
}

static uint64_t offset_in(Dwarf_Die *skeleton, unsigned standard, unsigned gnu)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    return dwarf_formudata(either(skeleton, standard, gnu, &attribute), &offset) == 0 ? offset : 0;
}

/* Addresses are the linker's work, so they stay in the module. */
static void add_skeleton_sections(struct mt_cursor sections[MT_DWARF_SECTION_COUNT],
                                  const struct mt_dwarf_sections *module, Dwarf_Die *skeleton)
{
    uint8_t offset_bytes = 4;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_bytes);
    uint64_t addresses = offset_in(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base);
    uint64_t ranges = offset_in(skeleton, DW_AT_rnglists_base, DW_AT_GNU_ranges_base);
    sections[MT_DWARF_ADDR] = mt_span_from(module->of[MT_DWARF_ADDR], addresses);
    sections[MT_DWARF_RANGES] = mt_span_from(module->of[MT_DWARF_RANGES], ranges);
    /* Before version 11, GCC kept DWARF 5's range lists there too. */
    uint64_t header_bytes = (offset_bytes == 4 ? 4 : 12) + RANGE_TABLE_HEADER_BYTES;
    if (!sections[MT_DWARF_RNGLISTS].at && ranges >= header_bytes)
        sections[MT_DWARF_RNGLISTS] = mt_span_from(module->of[MT_DWARF_RNGLISTS], ranges - header_bytes);
}

static bool find_top(struct mt_split_unit *unit, uint64_t id)
{
    uint8_t type;
    uint64_t own_id;
    for (Dwarf_CU *at = NULL; dwarf_get_units(unit->view.dwarf, at, &at, NULL, &type, &unit->top, NULL) == 0;)
        if ((type == DW_UT_split_compile || type == DW_UT_skeleton) &&
            dwarf_cu_info(at, NULL, NULL, NULL, NULL, &own_id, NULL, NULL) == 0 && own_id == id)
            return true;
    return false;
}

static struct mt_split_unit *read_unit(struct mt_split_dwarf *split, const char *path, Dwarf_Die *skeleton)
{
    const struct split_file *file = file_at(split, path);
    uint64_t id;
    if (!file || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0)
        return NULL;
    struct mt_cursor sections[MT_DWARF_SECTION_COUNT];
    memcpy(sections, file->sections.of, sizeof sections);
    if (sections[MT_DWARF_CU_INDEX].at && !select_from_package(sections, id))
        return NULL;
    add_skeleton_sections(sections, split->skeletons, skeleton);
    struct mt_split_unit *unit = g_new0(struct mt_split_unit, 1);
    if (!mt_dwarf_view_open(&unit->view, sections) || !find_top(unit, id)) {
        free_unit(unit);
        return NULL;
    }
    unit->range_lists = sections[MT_DWARF_RNGLISTS];
    dwarf_lowpc(skeleton, &unit->base_address);
    g_ptr_array_add(split->units, unit);
    return unit;
}

static struct mt_split_unit *search(struct mt_split_dwarf *split, const GPtrArray *paths, Dwarf_Die *skeleton)
{
    struct mt_split_unit *unit = NULL;
    for (guint i = 0; i < paths->len && !unit; i++)
        unit = read_unit(split, paths->pdata[i], skeleton);
    return unit;
}

const struct mt_split_unit *mt_split_dwarf_find(struct mt_split_dwarf *split, Dwarf_Die *skeleton)
{
    if (!split->packages)
        split->packages = mt_locate_packages(split->locator, split->files);
    const struct mt_split_unit *unit = search(split, split->packages, skeleton);
    if (unit)
        return unit;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    g_autoptr(GPtrArray) paths =
        mt_locate_split_files(split->locator, split->files, folder, mt_split_dwarf_file_name(skeleton));
    return search(split, paths, skeleton);
}

/* Where in .debug_rnglists an entry's list starts, or -1. */
static ptrdiff_t list_start(const struct mt_split_unit *unit, Dwarf_Attribute *ranges)
{
    Dwarf_Word start;
    if (dwarf_formudata(ranges, &start) != 0)
        return -1;
    if (dwarf_whatform(ranges) == DW_FORM_rnglistx) {
        size_t offset_bytes;
        struct mt_cursor tables = unit->range_lists;
        struct mt_cursor offsets =
            mt_span_from(mt_take_dwarf_unit(&tables, &offset_bytes), RANGE_TABLE_HEADER_BYTES);
        if (start >= mt_span_bytes(offsets) / offset_bytes)
            return -1;
        start = (uint64_t)(offsets.at - unit->range_lists.at) + element(offsets, start, offset_bytes);
    }
    return start > RANGE_TABLE_HEADER_BYTES && start < mt_span_bytes(unit->range_lists) ? (ptrdiff_t)start
                                                                                        : -1;
}

/* Range lists may count from the skeleton's address. libdw does not know of the skeleton, and takes 0. */
ptrdiff_t mt_split_unit_ranges(const struct mt_split_unit *unit, Dwarf_Die *entry, ptrdiff_t at,
                               Dwarf_Addr *base, Dwarf_Addr *low, Dwarf_Addr *high)
{
    Dwarf_Attribute ranges;
    if (!unit || at != 0 || !dwarf_attr(entry, DW_AT_ranges, &ranges))
        return dwarf_ranges(entry, at, base, low, high);
    Dwarf_Half version = 0;
    dwarf_cu_info(entry->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    if (version >= 5) {
        /* To libdw this is a list that it has begun, so it leaves the base as it is. */
        *base = unit->base_address;
        at = list_start(unit, &ranges);
        return at < 0 ? at : dwarf_ranges(entry, at, base, low, high);
    }
    /* That cannot be done for a list at offset 0. But in DWARF 4 every range counts from the base. */
    *base = 0;
    at = dwarf_ranges(entry, 0, base, low, high);
    if (at >= 0 && *base == 0) {
        *base = unit->base_address;
        *low += *base;
        *high += *base;
    }
    return at;
}
