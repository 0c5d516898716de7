/* type_shapes.h: a *shape* is a way to read a block: what it is called, and which types lie where in it.
 * A *claim* is what a pointer's declaration says about the shape of its target. Shapes are numbered. */
#pragma once

#include "base/map.h"
#include "holders/name_tables.h"
#include "symbols/symbols.h"
#include "symbols/type.h"
#include "trace/heap_graph.h"

/* The first four are also the numbers of their only shapes. They are claims that name nothing. */
enum mt_shape_kind {
    MT_SHAPE_NONE,      /* no pointer is declared there */
    MT_SHAPE_OPAQUE,    /* the pointer may own anything, as a void pointer does */
    MT_SHAPE_BORROWED,  /* the pointer says nothing of its target's type, as an iterator */
    MT_SHAPE_WEAK,      /* nor does it hold its target: see weak_pointers.h */
    MT_SHAPE_OBJECT,    /* the type, perhaps with a flexible array member */
    MT_SHAPE_SHARED,    /* a control block, with the type at `start` */
    MT_SHAPE_CONTROL,   /* a control block, with a pointer to the type at `start` */
    MT_SHAPE_CLOSURE,   /* the storage of a std::function */
    MT_SHAPE_NODE,      /* links to other nodes, then the type at `start` */
    MT_SHAPE_BTREE,     /* the type, which is a leaf, and perhaps links to other nodes */
    MT_SHAPE_TEXT,      /* the characters of the type, which is a string */
    MT_SHAPE_BUCKETS,   /* pointers to nodes that also point to each other */
    MT_SHAPE_DEQUE_MAP, /* pointers to chunks of the type */

    /* Arrays of the type, from `start`. Only of the first is it known how much is in use. */
    MT_SHAPE_VECTOR,
    MT_SHAPE_ARRAY,
    MT_SHAPE_CHUNK, /* of a deque */
    MT_SHAPE_TABLE, /* of Rust's HashMap, which points at the control bytes that follow the array */
};

/* From the weakest to the strongest. Of two claims on a block that differ, the stronger holds. */
enum mt_evidence {
    MT_EVIDENCE_NONE,
    MT_EVIDENCE_CLOSURE,   /* a std::function points to its storage, or holds a captured pointer */
    MT_EVIDENCE_DOUBTFUL,  /* a pointer that may be left over: in a union, or in an array's unused part */
    MT_EVIDENCE_UNSIZED,   /* a vtable whose class has no known size, or the pattern of an array */
    MT_EVIDENCE_POINTER,   /* a pointer to a type of the block's size */
    MT_EVIDENCE_VTABLE,    /* a vtable whose class has the block's size */
    MT_EVIDENCE_CONTAINER, /* a standard container's pointer to its own storage */
};

struct mt_claim {
    uint32_t shape;
    enum mt_evidence evidence;
};

struct mt_shape {
    enum mt_shape_kind kind;
    const struct mt_type *type; /* NULL for a class that is known only by name */
    uint64_t start;
    uint32_t label; /* an index in the types of struct mt_graph_names */

    /* What is repeated to the block's end, or NULL */
    const struct mt_type *element;
    uint64_t elements_start;
};

struct mt_shapes {
    GPtrArray *all;
    GHashTable *numbers; /* struct mt_shape to its index in `all` */
    struct mt_map labels, claims;
    struct mt_graph_names *names;
};

void mt_shapes_init(struct mt_shapes *shapes, struct mt_graph_names *names);
void mt_shapes_clear(struct mt_shapes *shapes);

static inline const struct mt_shape *mt_shape_at(const struct mt_shapes *shapes, uint32_t number)
{
    return shapes->all->pdata[number];
}

/* The shape's number. Its `element` is filled in here. */
uint32_t mt_shapes_add(struct mt_shapes *shapes, struct mt_shape shape);

/* Whether the two say the same of a block, though they may come from different units. */
bool mt_shapes_agree(const struct mt_shapes *shapes, uint32_t left, uint32_t right);

/* Labels: of plumbing, of a block that holds the type, and of one that holds a class with that full name. */
uint32_t mt_label_of_plumbing(struct mt_shapes *shapes);
uint32_t mt_label_of_type(struct mt_shapes *shapes, const struct mt_type *type);
uint32_t mt_label_of_class(struct mt_shapes *shapes, const char *name);

/* type_claims.c: the claim of the word at an offset in a variable, or in a block. */
struct mt_claim mt_claim_in_variable(struct mt_shapes *shapes, const struct mt_type *type, uint64_t offset);
struct mt_claim mt_claim_in_block(struct mt_shapes *shapes, uint32_t shape, uint32_t offset);

/* type_vtables.c: what a vtable says of the blocks that start with it, by its number in a block. The claim
 * holds only for blocks of that size. The caller's to g_free(). */
struct mt_vtable_claim {
    struct mt_claim claim;
    uint64_t bytes;
};

struct mt_vtable_claim *mt_vtable_claims(struct mt_shapes *shapes, const struct mt_heap_graph *graph,
                                         struct mt_symbols *symbols);

/* A pointer as the graph has it. */
struct mt_sighting {
    uint32_t target, target_offset;
    uint32_t following[2]; /* where in that block the next two words point, or UINT32_MAX */
};

/* type_fit.c: the claim as it applies to the pointer's target. Its evidence is none if it does not fit.
 * `class_label` is that of the target's vtable. */
struct mt_claim mt_claim_fit(struct mt_shapes *shapes, const struct mt_heap_graph *graph,
                             struct mt_claim claim, const struct mt_sighting *pointer, uint32_t class_label);

static inline uint64_t mt_round_up(uint64_t bytes, uint64_t alignment)
{
    return (bytes + alignment - 1) / alignment * alignment;
}
