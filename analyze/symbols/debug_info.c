#include "symbols/debug_info.h"

#include "symbols/dwarf_entry.h"
#include "symbols/dwarf_link.h"
#include "symbols/elf_file.h"
#include "symbols/line_table.h"

#define DAMAGED "its DWARF is damaged, or too new for this libdw"

struct dwarf_file {
    struct mt_dwarf_sections sections;
    struct mt_dwarf_view view;
};

/* Both are NULL if the unit has no lines, or if they are damaged. */
struct unit_lines {
    struct mt_line_table *table;
    Dwarf_Files *files;
    bool damaged;
};

struct mt_debug_info {
    struct dwarf_file own, shared;
    Elf *shared_elf; /* made by dwz, or NULL */
    GArray *code;    /* ranges of the executable sections */
    struct mt_split_dwarf *split;
    struct mt_dwarf_index *index;
    GHashTable *lines; /* Dwarf_CU to struct unit_lines */
    struct mt_symbol_names *names;
    struct mt_dwarf_catalog *catalog; /* this and the next are NULL until needed */
    struct mt_dwarf_types *types;
};

/* This and the next return NULL, or why they failed. */
static const char *open_file(struct dwarf_file *file, Elf *elf)
{
    const char *problem = mt_dwarf_sections_read(&file->sections, elf, "");
    return problem || mt_dwarf_view_open(&file->view, file->sections.of) ? problem : DAMAGED;
}

/* Left to itself, libdw would open whatever is at the link's path and take names from it unchecked. */
static const char *attach_shared_dwarf(struct mt_debug_info *info, const char *path,
                                       struct mt_locator *locator)
{
    const struct mt_cursor *sections = info->own.sections.of;
    if (!sections[MT_DWARF_SUP].at && !sections[MT_DWARF_ALT_LINK].at)
        return NULL;
    struct mt_dwarf_link link = sections[MT_DWARF_SUP].at ? mt_dwarf_link_of_sup(sections[MT_DWARF_SUP])
                                                          : mt_dwarf_link_of_alt(sections[MT_DWARF_ALT_LINK]);
    if (!link.name)
        return DAMAGED;
    g_autofree char *build_id = mt_elf_format_build_id(link.id.at, mt_span_bytes(link.id));
    info->shared_elf = mt_locate_shared_dwarf(locator, path, link.name, build_id);
    if (!info->shared_elf) {
        g_autofree char *problem =
            g_strdup_printf("its dwz file %s is missing or from another build", link.name);
        return mt_symbol_names_intern(info->names, problem);
    }
    const char *problem = open_file(&info->shared, info->shared_elf);
    if (!problem)
        dwarf_setalt(info->own.view.dwarf, info->shared.view.dwarf);
    return problem;
}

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

static void free_lines(void *data)
{
    struct unit_lines *lines = data;
    mt_line_table_free(lines->table);
    g_free(lines);
}

struct mt_debug_info *mt_debug_info_open(const struct mt_module_files *files, struct mt_locator *locator,
                                         struct mt_symbol_names *names, const char **problem)
{
    Elf *elf = files->debug ? files->debug : files->binary;
    struct mt_debug_info *info = g_new0(struct mt_debug_info, 1);
    info->names = names;
    info->code = find_code(elf);
    info->lines = g_hash_table_new_full(NULL, NULL, NULL, free_lines);
    *problem = open_file(&info->own, elf);
    if (!*problem)
        *problem = attach_shared_dwarf(info, files->dwarf_path, locator);
    if (*problem) {
        mt_debug_info_close(info);
        return NULL;
    }
    info->split = mt_split_dwarf_new(&info->own.sections, files, locator);
    info->index = mt_dwarf_index_new(info->own.view.dwarf, info->code, info->split);
    return info;
}

static void close_file(struct dwarf_file *file)
{
    mt_dwarf_view_close(&file->view);
    mt_dwarf_sections_clear(&file->sections);
}

void mt_debug_info_close(struct mt_debug_info *info)
{
    if (!info)
        return;
    mt_dwarf_types_free(info->types);
    mt_dwarf_catalog_free(info->catalog);
    mt_dwarf_index_free(info->index);
    mt_split_dwarf_free(info->split);
    g_hash_table_unref(info->lines);
    g_array_unref(info->code);
    close_file(&info->own);
    close_file(&info->shared);
    elf_end(info->shared_elf);
    g_free(info);
}

static void name_frame(struct mt_debug_info *info, Dwarf_Die *function, struct mt_frame *frame)
{
    const char *linkage = mt_dwarf_linkage_name(function), *name = mt_dwarf_text(function, DW_AT_name);
    frame->source_name = name && *name ? mt_symbol_names_intern(info->names, name) : NULL;
    frame->debug_name = linkage ? mt_symbol_names_intern(info->names, linkage) : frame->source_name;
    if (linkage && mt_symbol_names_is_mangled(linkage)) {
        frame->symbol = frame->debug_name;
        frame->function = mt_symbol_names_demangle(info->names, linkage);
    } else if (frame->source_name) {
        /* GCC gives no mangled name to functions that are local to a file. */
        frame->symbol = frame->source_name;
        frame->function = mt_dwarf_has_scoped_names(function)
                              ? mt_dwarf_qualified_name(info->index, info->names, function, name)
                              : frame->symbol;
    }
}

/* `..` stays, since the folder before it may be a symlink. */
static const char *source_path(struct mt_debug_info *info, Dwarf_Die *unit, const char *file)
{
    if (!file)
        return NULL;
    const char *folder = mt_dwarf_text(unit, DW_AT_comp_dir);
    if (g_path_is_absolute(file) || !folder || !g_path_is_absolute(folder))
        return mt_symbol_names_intern(info->names, file);
    g_autofree char *path = g_build_filename(folder, g_str_has_prefix(file, "./") ? file + 2 : file, NULL);
    return mt_symbol_names_intern(info->names, path);
}

static bool read_file_list(struct mt_debug_info *info, Dwarf_Die *unit, Dwarf_Off offset, Dwarf_Files **files)
{
    uint8_t type = 0;
    dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type != DW_UT_split_compile)
        return dwarf_getsrcfiles(unit, files, NULL) == 0;
    /* For a skeleton that it takes for a split unit, that call would give the module's first list. */
    Dwarf_CU *search_from = NULL;
    Dwarf_Lines *rows;
    Dwarf_Off next;
    return dwarf_next_lines(info->own.view.dwarf, offset, &next, &search_from, files, NULL, &rows, NULL) == 0;
}

static const struct unit_lines *lines_of(struct mt_debug_info *info, Dwarf_Die *unit)
{
    struct unit_lines *lines = g_hash_table_lookup(info->lines, unit->cu);
    if (lines)
        return lines;
    lines = g_new0(struct unit_lines, 1);
    g_hash_table_insert(info->lines, unit->cu, lines);
    Dwarf_Word offset;
    Dwarf_Files *files = NULL;
    if (mt_dwarf_number(unit, DW_AT_stmt_list, &offset) && read_file_list(info, unit, offset, &files))
        lines->table =
            mt_line_table_read(mt_span_from(info->own.sections.of[MT_DWARF_LINE], offset), info->code);
    lines->files = lines->table ? files : NULL;
    lines->damaged = !lines->table && dwarf_hasattr(unit, DW_AT_stmt_list);
    return lines;
}

static struct mt_frame place_at(struct mt_debug_info *info, Dwarf_Die *unit, Dwarf_Word file, Dwarf_Word line)
{
    const char *path = source_path(info, unit, dwarf_filesrc(lines_of(info, unit)->files, file, NULL, NULL));
    return (struct mt_frame){.file = path, .line = path ? (uint32_t)line : 0};
}

static uint32_t inherited_number(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(mt_dwarf_inherited(entry, name, &attribute), &number) == 0 ? (uint32_t)number : 0;
}

/* `function` may be NULL. */
static struct mt_frame place_of_address(struct mt_debug_info *info, Dwarf_Die *unit, Dwarf_Die *function,
                                        uint64_t address)
{
    const struct mt_line_table *table = lines_of(info, unit)->table;
    struct mt_line_row declared = {.file = inherited_number(function, DW_AT_decl_file),
                                   .line = inherited_number(function, DW_AT_decl_line)};
    struct mt_line_row row;
    bool found = table && mt_line_table_find(table, address, declared, &row);
    return found ? place_at(info, unit, row.file, row.line) : (struct mt_frame){0};
}

static struct mt_frame place_of_call(struct mt_debug_info *info, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Word file, line = 0;
    if (!mt_dwarf_number(call, DW_AT_call_file, &file))
        return (struct mt_frame){0};
    mt_dwarf_number(call, DW_AT_call_line, &line);
    return place_at(info, unit, file, line);
}

static const char *describe_missing_unit(struct mt_debug_info *info, Dwarf_Die *skeleton)
{
    g_autofree char *problem =
        g_strdup_printf("%s is missing, damaged or from another build, and no .dwp file stands in for it",
                        source_path(info, skeleton, mt_split_dwarf_file_name(skeleton)));
    return mt_symbol_names_intern(info->names, problem);
}

const char *mt_debug_info_describe(struct mt_debug_info *info, uint64_t address, struct mt_bounds function,
                                   GArray *frames)
{
    g_autoptr(GArray) chain = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    Dwarf_Die unit;
    enum mt_dwarf_answer answer = mt_dwarf_index_find(info->index, address, function, &unit, chain);
    if (answer == MT_DWARF_NO_SPLIT_UNIT)
        return describe_missing_unit(info, &unit);
    if (answer != MT_DWARF_FOUND)
        return answer == MT_DWARF_DAMAGED ? DAMAGED : NULL;
    /* The line table places the innermost function; each inlined call places the function around it. */
    Dwarf_Die *outermost = chain->len > 0 ? &g_array_index(chain, Dwarf_Die, 0) : NULL;
    struct mt_frame frame = place_of_address(info, &unit, outermost, address);
    for (guint i = chain->len; i > 1; i--) {
        Dwarf_Die *call = &g_array_index(chain, Dwarf_Die, i - 1);
        name_frame(info, call, &frame);
        frame.described_apart = mt_dwarf_declaration(*call).cu != call->cu;
        frame.in_clang_dwarf5 = dwarf_hasattr(&unit, DW_AT_str_offsets_base);
        g_array_append_val(frames, frame);
        frame = place_of_call(info, &unit, call);
    }
    if (outermost)
        name_frame(info, outermost, &frame);
    g_array_append_val(frames, frame);
    return lines_of(info, &unit)->damaged ? DAMAGED : NULL;
}

struct mt_dwarf_catalog *mt_debug_info_catalog(struct mt_debug_info *info)
{
    if (!info->catalog)
        info->catalog = mt_dwarf_catalog_new(info->own.view.dwarf, info->index, info->names);
    return info->catalog;
}

struct mt_dwarf_types *mt_debug_info_types(struct mt_debug_info *info)
{
    if (!info->types)
        info->types = mt_dwarf_types_new(mt_debug_info_catalog(info), info->index, info->names);
    return info->types;
}
