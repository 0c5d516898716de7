#include "symbols/dwarf_types.h"

#include "symbols/roles.h"
#include "symbols/type_name.h"

enum { MAX_ALIASES = 64, MAX_EMPTY_MEMBERS = 64, MAX_ALIGNMENT = 1 << 16 };

#define MAX_TYPE_BYTES (UINT64_C(1) << 48)

struct dwarf_type {
    struct mt_type type; /* first, so that a type's pointer is this one's */
    struct mt_dwarf_types *owner;
    Dwarf_Die entry;
    const struct mt_type *target; /* this and the next three are zero until read */
    GArray *members;
    uint64_t alignment;
    bool is_polymorphic;
};

struct mt_dwarf_types {
    const struct mt_dwarf_catalog *catalog;
    struct mt_dwarf_index *index;
    struct mt_symbol_names *names;
    GHashTable *by_entry; /* an entry's address to its struct dwarf_type */
    struct dwarf_type unknown;
    unsigned depth; /* of the calls that read one type for the sake of another */
};

static void free_type(void *data)
{
    struct dwarf_type *type = data;
    g_clear_pointer(&type->members, g_array_unref);
    g_free(type);
}

struct mt_dwarf_types *mt_dwarf_types_new(const struct mt_dwarf_catalog *catalog,
                                          struct mt_dwarf_index *index, struct mt_symbol_names *names)
{
    struct mt_dwarf_types *types = g_new(struct mt_dwarf_types, 1);
    *types = (struct mt_dwarf_types){
        .catalog = catalog,
        .index = index,
        .names = names,
        .by_entry = g_hash_table_new_full(NULL, NULL, NULL, free_type),
        .unknown = {.type.short_name = "",
                    .owner = types,
                    .target = &types->unknown.type,
                    .members = g_array_new(FALSE, FALSE, sizeof(struct mt_type_member)),
                    .alignment = 1},
    };
    return types;
}

void mt_dwarf_types_free(struct mt_dwarf_types *types)
{
    if (!types)
        return;
    g_hash_table_unref(types->by_entry);
    g_array_unref(types->unknown.members);
    g_free(types);
}

static bool is_alias(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/* The type of `user`, past typedefs, qualifiers and stand-ins for type units. Sets the last typedef's name.
 */
static bool find_type(Dwarf_Die *user, Dwarf_Die *type, const char **alias)
{
    Dwarf_Attribute attribute, *link = mt_dwarf_inherited(user, DW_AT_type, &attribute);
    for (int i = 0; i < MAX_ALIASES && mt_dwarf_follow(link, type); i++) {
        int tag = dwarf_tag(type);
        if (tag == DW_TAG_typedef)
            *alias = mt_dwarf_text(type, DW_AT_name);
        link = dwarf_attr(type, is_alias(tag) ? DW_AT_type : DW_AT_signature, &attribute);
        if (!link && !is_alias(tag))
            return true;
    }
    return false;
}

static bool find_child(Dwarf_Die *parent, int tag, Dwarf_Die *child)
{
    int rc = dwarf_child(parent, child);
    while (rc == 0 && dwarf_tag(child) != tag)
        rc = dwarf_siblingof(child, child);
    return rc == 0;
}

static enum mt_type_kind kind_of(struct dwarf_type *own)
{
    Dwarf_Die other;
    const char *alias;
    switch (dwarf_tag(&own->entry)) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return find_type(&own->entry, &other, &alias) && dwarf_tag(&other) == DW_TAG_subroutine_type
                   ? MT_TYPE_SCALAR
                   : MT_TYPE_POINTER;
    case DW_TAG_array_type:
        return MT_TYPE_ARRAY;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return own->type.is_rust && find_child(&own->entry, DW_TAG_variant_part, &other) ? MT_TYPE_UNION
                                                                                         : MT_TYPE_STRUCT;
    case DW_TAG_union_type:
        return MT_TYPE_UNION;
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        return MT_TYPE_SCALAR;
    default:
        return MT_TYPE_UNKNOWN;
    }
}

static uint64_t array_bytes(struct dwarf_type *array)
{
    uint64_t bytes = mt_type_target(&array->type)->bytes;
    Dwarf_Die range;
    for (int rc = dwarf_child(&array->entry, &range); rc == 0; rc = dwarf_siblingof(&range, &range)) {
        Dwarf_Word count = 0;
        if (!mt_dwarf_number(&range, DW_AT_count, &count) &&
            mt_dwarf_number(&range, DW_AT_upper_bound, &count))
            count++;
        if (!g_uint64_checked_mul(&bytes, bytes, count))
            return 0;
    }
    return bytes;
}

/* Clang leaves it to the C++ library to describe std::string, but the ABI fixes its size. */
static uint64_t declared_bytes(const char *name)
{
    static const char arguments[] = "basic_string<char, std::char_traits<char>, std::allocator<char> >";
    if (name && g_str_has_prefix(name, "std::__cxx11::") &&
        g_str_equal(name + strlen("std::__cxx11::"), arguments))
        return 32;
    return g_strcmp0(
               name,
               "std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >") == 0
               ? 24
               : 0;
}

static uint64_t bytes_of(struct dwarf_type *own)
{
    Dwarf_Word bytes;
    if (own->type.kind == MT_TYPE_ARRAY)
        return array_bytes(own);
    if (mt_dwarf_number(&own->entry, DW_AT_byte_size, &bytes))
        return bytes;
    if (own->type.kind == MT_TYPE_POINTER || dwarf_tag(&own->entry) == DW_TAG_pointer_type)
        return MT_POINTER_BYTES;
    return declared_bytes(own->type.name);
}

static const char *name_of(struct mt_dwarf_types *types, Dwarf_Die *entry)
{
    const char *name = mt_dwarf_text(entry, DW_AT_name);
    if (!name || !*name || *name == '<' || *name == '.') /* GCC's "<lambda()>" and "._anon_1" */
        return NULL;
    int tag = dwarf_tag(entry);
    if ((mt_dwarf_is_record(tag) || tag == DW_TAG_enumeration_type) && mt_dwarf_has_scoped_names(entry))
        return mt_dwarf_qualified_name(types->index, types->names, entry, name);
    return mt_symbol_names_intern(types->names, name);
}

static void set_name(struct dwarf_type *own, const char *name)
{
    g_autofree char *short_name = mt_type_name_shorten(name);
    own->type.name = mt_symbol_names_intern(own->owner->names, name);
    own->type.short_name = mt_symbol_names_intern(own->owner->names, short_name);
    own->type.is_library = own->type.is_rust
                               ? *name == '&' || *name == '*' || mt_role_is_rust_library(name)
                               : g_str_has_prefix(name, "std::") || g_str_has_prefix(name, "__gnu_");
}

static struct dwarf_type *read_type(struct mt_dwarf_types *types, Dwarf_Die *entry)
{
    struct dwarf_type *own = g_hash_table_lookup(types->by_entry, entry->addr);
    if (own || types->depth > MT_MAX_TYPE_DEPTH)
        return own ? own : &types->unknown;
    own = g_new(struct dwarf_type, 1);
    *own =
        (struct dwarf_type){.type = {.short_name = "", .is_rust = mt_dwarf_language(entry) == DW_LANG_Rust},
                            .owner = types,
                            .entry = *entry};
    g_hash_table_insert(types->by_entry, entry->addr, own);
    const char *name = name_of(types, entry);
    Dwarf_Die definition;
    if (name)
        set_name(own, name);
    if (name && dwarf_hasattr(entry, DW_AT_declaration) &&
        mt_dwarf_catalog_definition(types->catalog, name, &definition))
        own->entry = definition;
    own->type.kind = kind_of(own);
    types->depth++;
    uint64_t bytes = bytes_of(own);
    types->depth--;
    own->type.bytes = bytes < MAX_TYPE_BYTES ? bytes : 0;
    return own;
}

const struct mt_type *mt_dwarf_types_of(struct mt_dwarf_types *types, Dwarf_Die *variable)
{
    Dwarf_Die entry;
    const char *alias = NULL;
    if (!find_type(variable, &entry, &alias))
        return &types->unknown.type;
    struct dwarf_type *own = read_type(types, &entry);
    if (!own->type.name && alias && (own->type.kind == MT_TYPE_STRUCT || own->type.kind == MT_TYPE_UNION))
        set_name(own, alias);
    return &own->type;
}

const struct mt_type *mt_dwarf_types_named(struct mt_dwarf_types *types, const char *name)
{
    Dwarf_Die entry;
    return mt_dwarf_catalog_definition(types->catalog, name, &entry) ? &read_type(types, &entry)->type : NULL;
}

const struct mt_type *mt_type_target(const struct mt_type *type)
{
    struct dwarf_type *own = (struct dwarf_type *)type;
    if (!own->target)
        own->target = mt_dwarf_types_of(own->owner, &own->entry);
    return own->target;
}

static bool find_offset(Dwarf_Die *member, uint64_t *offset)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    *offset = 0;
    if (!dwarf_attr(member, DW_AT_data_member_location, &location) || dwarf_formudata(&location, offset) == 0)
        return true;
    /* DWARF 2 has an expression for every member; later versions only for a virtual base. */
    if (dwarf_getlocation(&location, &operations, &count) != 0 || count != 1 ||
        operations->atom != DW_OP_plus_uconst)
        return false;
    *offset = operations->number;
    return true;
}

static void add_member(struct dwarf_type *own, Dwarf_Die *entry)
{
    struct mt_type_member member = {.name = mt_dwarf_text(entry, DW_AT_name)};
    if (dwarf_hasattr(entry, DW_AT_declaration) || dwarf_hasattr(entry, DW_AT_bit_size) ||
        !find_offset(entry, &member.offset) || member.offset >= MAX_TYPE_BYTES)
        return;
    member.type = mt_dwarf_types_of(own->owner, entry);
    g_array_append_val(own->members, member);
}

/* In Rust, each variant is one member: a struct as large as the whole enum. */
static void add_variants(struct dwarf_type *own, Dwarf_Die *part)
{
    Dwarf_Die variant, member;
    for (int rc = dwarf_child(part, &variant); rc == 0; rc = dwarf_siblingof(&variant, &variant))
        if (dwarf_tag(&variant) == DW_TAG_variant && find_child(&variant, DW_TAG_member, &member))
            add_member(own, &member);
}

static int by_offset(const void *left, const void *right)
{
    const struct mt_type_member *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

const GArray *mt_type_members(const struct mt_type *type)
{
    struct dwarf_type *own = (struct dwarf_type *)type;
    if (own->members)
        return own->members;
    own->members = g_array_new(FALSE, FALSE, sizeof(struct mt_type_member));
    Dwarf_Die child;
    for (int rc = dwarf_child(&own->entry, &child); rc == 0; rc = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
            add_member(own, &child);
        else if (tag == DW_TAG_variant_part)
            add_variants(own, &child);
    }
    g_array_sort(own->members, by_offset);
    return own->members;
}

const struct mt_type_member *mt_type_member_at(const struct mt_type *type, uint64_t offset)
{
    const GArray *members = mt_type_members(type);
    const struct mt_type_member *all = (const void *)members->data;
    guint started = 0, limit = members->len;
    while (started < limit) {
        guint middle = started + (limit - started) / 2;
        if (all[middle].offset <= offset)
            started = middle + 1;
        else
            limit = middle;
    }
    /* Empty members and bases lie on top of others. */
    for (guint back = 1; back <= MIN(started, MAX_EMPTY_MEMBERS); back++)
        if (mt_type_member_covers(&all[started - back], offset))
            return &all[started - back];
    return NULL;
}

const struct mt_type *mt_type_argument(const struct mt_type *type, unsigned number)
{
    struct dwarf_type *own = (struct dwarf_type *)type;
    Dwarf_Die child;
    for (int rc = own->entry.addr ? dwarf_child(&own->entry, &child) : -1; rc == 0;
         rc = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter && number-- == 0)
            return mt_dwarf_types_of(own->owner, &child);
    return &own->owner->unknown.type;
}

/* The two facts that come from all of a type's parts. */
static const struct dwarf_type *with_parts_read(const struct mt_type *type, unsigned depth)
{
    struct dwarf_type *own = (struct dwarf_type *)type;
    if (own->alignment)
        return own;
    own->alignment = 1;
    if (depth > MT_MAX_TYPE_DEPTH)
        return own;
    const GArray *members = mt_type_members(type);
    for (guint i = 0; i < members->len; i++) {
        const struct mt_type_member *member = &g_array_index(members, struct mt_type_member, i);
        const struct dwarf_type *part = with_parts_read(member->type, depth + 1);
        own->alignment = MAX(own->alignment, part->alignment);
        own->is_polymorphic |= member->name ? g_str_has_prefix(member->name, "_vptr") : part->is_polymorphic;
    }
    Dwarf_Word stated = 1;
    if (type->kind == MT_TYPE_ARRAY)
        stated = with_parts_read(mt_type_target(type), depth + 1)->alignment;
    else if (type->kind == MT_TYPE_SCALAR || type->kind == MT_TYPE_POINTER)
        stated = type->bytes;
    else if (!mt_dwarf_number(&own->entry, DW_AT_alignment, &stated) &&
             dwarf_hasattr(&own->entry, DW_AT_declaration))
        stated = MT_POINTER_BYTES;
    own->alignment = MIN(MAX(own->alignment, stated), MAX_ALIGNMENT);
    own->is_polymorphic |= dwarf_hasattr(&own->entry, DW_AT_containing_type);
    return own;
}

uint64_t mt_type_alignment(const struct mt_type *type)
{
    return with_parts_read(type, 0)->alignment;
}

bool mt_type_is_polymorphic(const struct mt_type *type)
{
    return with_parts_read(type, 0)->is_polymorphic;
}
