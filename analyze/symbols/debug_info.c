#include "symbols/debug_info.h"

#include "symbols/dwarf_index.h"
#include "symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

enum { MAX_REFERENCES = 16, MAX_QUALIFIERS = 32 };

struct mt_debug_info {
    Dwarf *dwarf;
    Elf *shared_elf; /* made by dwz, or NULL */
    Dwarf *shared;
    struct mt_dwarf_index *index;
    struct mt_symbol_names *names;
};

/* libdw inflates every compressed section that it knows as it opens a file. These are large, and say nothing
 * about code addresses. The mapping is private, so the file does not change. */
static Dwarf *begin_without_unused_sections(Elf *elf)
{
    static const char *const unused[] = {
        ".debug_loc",   ".debug_loclists", ".debug_macro",   ".debug_macinfo",
        ".debug_frame", ".debug_pubnames", ".debug_aranges", NULL};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && g_strv_contains(unused, mt_elf_section_name(elf, &header))) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

/* Left to itself, libdw would open whatever is at the link's path and take names from it unchecked. */
static bool attach_shared_dwarf(struct mt_debug_info *info, const char *path, struct mt_locator *locator)
{
    const char *link;
    const void *id;
    ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &link, &id);
    if (id_bytes <= 0)
        return id_bytes == 0;
    g_autofree char *build_id = mt_elf_format_build_id(id, (size_t)id_bytes);
    info->shared_elf = mt_locate_shared_dwarf(locator, path, link, build_id);
    info->shared = info->shared_elf ? begin_without_unused_sections(info->shared_elf) : NULL;
    if (info->shared)
        dwarf_setalt(info->dwarf, info->shared);
    return info->shared != NULL;
}

struct mt_debug_info *mt_debug_info_open(Elf *elf, const char *path, struct mt_locator *locator,
                                         struct mt_symbol_names *names)
{
    struct mt_debug_info *info = g_new0(struct mt_debug_info, 1);
    info->names = names;
    info->dwarf = begin_without_unused_sections(elf);
    if (!info->dwarf || !attach_shared_dwarf(info, path, locator)) {
        mt_debug_info_close(info);
        return NULL;
    }
    info->index = mt_dwarf_index_new(info->dwarf);
    return info;
}

void mt_debug_info_close(struct mt_debug_info *info)
{
    if (!info)
        return;
    mt_dwarf_index_free(info->index);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    elf_end(info->shared_elf);
    g_free(info);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static bool number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number) == 0;
}

static const char *linkage_name(Dwarf_Die *function)
{
    const char *name = text_of(function, DW_AT_linkage_name);
    return name ? name : text_of(function, DW_AT_MIPS_linkage_name);
}

/* C functions have a linkage name only as an assembler alias, such as glibc's __GI_ ones. */
static const char *mangled_name(Dwarf_Die *function)
{
    const char *name = linkage_name(function);
    return name && mt_symbol_names_is_mangled(name) ? name : NULL;
}

/* Only the declaration lies inside its namespace or class. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    for (int i = 0; i < MAX_REFERENCES; i++) {
        Dwarf_Attribute attribute;
        Dwarf_Die target;
        if (!dwarf_attr(&entry, DW_AT_abstract_origin, &attribute) &&
            !dwarf_attr(&entry, DW_AT_specification, &attribute))
            break;
        if (!dwarf_formref_die(&attribute, &target))
            break;
        entry = target;
    }
    return entry;
}

static const char *unnamed_scope(Dwarf_Die *scope, const char *member)
{
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return g_str_has_prefix(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

/* For functions without a mangled name: GCC gives none to those that are local to a file. */
static const char *qualified_name(struct mt_debug_info *info, Dwarf_Die *function, const char *name)
{
    g_autoptr(GString) path = g_string_new(name);
    Dwarf_Die entry = declaration_of(*function), scope;
    for (int i = 0; i < MAX_QUALIFIERS && mt_dwarf_index_scope(info->index, &entry, &scope); i++) {
        const char *mangled = dwarf_tag(&scope) == DW_TAG_subprogram ? mangled_name(&scope) : NULL;
        const char *part =
            mangled ? mt_symbol_names_demangle(info->names, mangled) : text_of(&scope, DW_AT_name);
        if (!part)
            part = unnamed_scope(&scope, path->str);
        g_string_prepend(g_string_prepend(path, "::"), part);
        if (mangled)
            break;
        entry = declaration_of(scope);
    }
    return mt_symbol_names_intern(info->names, path->str);
}

static bool has_scoped_names(Dwarf_Die *function)
{
    Dwarf_Die unit;
    int language = dwarf_srclang(dwarf_diecu(function, &unit, NULL, NULL));
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11;
}

static void name_frame(struct mt_debug_info *info, Dwarf_Die *function, struct mt_frame *frame)
{
    const char *linkage = linkage_name(function), *name = text_of(function, DW_AT_name);
    frame->source_name = name && *name ? mt_symbol_names_intern(info->names, name) : NULL;
    frame->debug_name = linkage ? mt_symbol_names_intern(info->names, linkage) : frame->source_name;
    if (linkage && mt_symbol_names_is_mangled(linkage)) {
        frame->symbol = frame->debug_name;
        frame->function = mt_symbol_names_demangle(info->names, linkage);
    } else if (frame->source_name) {
        frame->symbol = frame->source_name;
        frame->function = has_scoped_names(function) ? qualified_name(info, function, name) : frame->symbol;
    }
}

/* `..` stays, since the folder before it may be a symlink. */
static const char *source_path(struct mt_debug_info *info, Dwarf_Die *unit, const char *file)
{
    if (!file)
        return NULL;
    const char *folder = text_of(unit, DW_AT_comp_dir);
    if (g_path_is_absolute(file) || !folder || !g_path_is_absolute(folder))
        return mt_symbol_names_intern(info->names, file);
    g_autofree char *path = g_build_filename(folder, g_str_has_prefix(file, "./") ? file + 2 : file, NULL);
    return mt_symbol_names_intern(info->names, path);
}

static struct mt_frame place_of_address(struct mt_debug_info *info, Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct mt_frame){0};
    return (struct mt_frame){.file = source_path(info, unit, dwarf_linesrc(row, NULL, NULL)),
                             .line = (uint32_t)line};
}

static struct mt_frame place_of_call(struct mt_debug_info *info, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Files *files;
    Dwarf_Word file, line = 0;
    if (!number_of(call, DW_AT_call_file, &file) || dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct mt_frame){0};
    number_of(call, DW_AT_call_line, &line);
    return (struct mt_frame){.file = source_path(info, unit, dwarf_filesrc(files, file, NULL, NULL)),
                             .line = (uint32_t)line};
}

void mt_debug_info_describe(struct mt_debug_info *info, uint64_t address, GArray *frames)
{
    g_autoptr(GArray) chain = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    Dwarf_Die unit;
    if (!mt_dwarf_index_find(info->index, address, &unit, chain))
        return;
    /* The line table places the innermost function; each inlined call places the function around it. */
    struct mt_frame frame = place_of_address(info, &unit, address);
    for (guint i = chain->len; i > 1; i--) {
        Dwarf_Die *call = &g_array_index(chain, Dwarf_Die, i - 1);
        name_frame(info, call, &frame);
        frame.described_apart = declaration_of(*call).cu != call->cu;
        frame.in_clang_dwarf5 = dwarf_hasattr(&unit, DW_AT_str_offsets_base);
        g_array_append_val(frames, frame);
        frame = place_of_call(info, &unit, call);
    }
    if (chain->len > 0)
        name_frame(info, &g_array_index(chain, Dwarf_Die, 0), &frame);
    g_array_append_val(frames, frame);
}
