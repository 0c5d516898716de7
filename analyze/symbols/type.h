/* type.h: a type of the traced program, without its typedefs and qualifiers. Its parts are read when first
 * asked for, and live as long as the mt_symbols. Each unit has its own copy of a type, so compare names.
 * In a damaged file a type may contain itself: bound every descent by MT_MAX_TYPE_DEPTH. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { MT_MAX_TYPE_DEPTH = 48, MT_POINTER_BYTES = 8 };

enum mt_type_kind {
    MT_TYPE_UNKNOWN, /* void, or what cannot be read */
    MT_TYPE_SCALAR,  /* a number, or a pointer to code */
    MT_TYPE_POINTER, /* or a reference */
    MT_TYPE_ARRAY,   /* all its dimensions as one */
    MT_TYPE_STRUCT,
    MT_TYPE_UNION, /* or a Rust enum, whose members are its variants */
};

struct mt_type {
    enum mt_type_kind kind;
    uint64_t bytes;         /* 0 if it is only declared, or an array of unknown length */
    const char *name;       /* in full, and interned; NULL if it has none */
    const char *short_name; /* "std::vector"; "" if it has none */
    bool is_library;        /* of the standard library of C++ or Rust */
    bool is_rust;
};

struct mt_type_member {
    const char *name; /* NULL for a base class, or an anonymous struct or union */
    uint64_t offset;
    const struct mt_type *type;
};

static inline bool mt_type_member_covers(const struct mt_type_member *member, uint64_t word_offset)
{
    return word_offset >= member->offset &&
           word_offset - member->offset + MT_POINTER_BYTES <= member->type->bytes;
}

/* What a pointer points to, or an array's element. */
const struct mt_type *mt_type_target(const struct mt_type *type);

/* Of struct mt_type_member, by rising offset. Bit fields and virtual bases are left out. */
const GArray *mt_type_members(const struct mt_type *type);

/* The member of a struct in which the word at `offset` lies, or NULL. */
const struct mt_type_member *mt_type_member_at(const struct mt_type *type, uint64_t offset);

/* A template's arguments that are types, from 0. Past the last, the type is unknown. */
const struct mt_type *mt_type_argument(const struct mt_type *type, unsigned number);

uint64_t mt_type_alignment(const struct mt_type *type);

/* Whether it, or a base class, has virtual functions. */
bool mt_type_is_polymorphic(const struct mt_type *type);
