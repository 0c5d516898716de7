/* heap_graph.h: a snapshot's blocks, in the order of their addresses, and the pointers to them.
 * After loading, every index in it is within its table. All else is as untrusted as the trace. */
#pragma once

#include "trace/contents.h"

/* What allocated a block. */
struct mt_graph_origin {
    uint32_t node;   /* an id in the process's definitions; 0 if the block was not recorded */
    uint32_t thread; /* a serial number, as in events */
    uint32_t scope;  /* a name's id, or 0 */
};

struct mt_graph_block {
    uint64_t bytes : 56;
    uint64_t flags : 8; /* MT_BLOCK_ flags */
    uint32_t origin;
    uint32_t vtable; /* 1 + index: the block starts with a pointer to it. Or 0 */
};

struct mt_graph_vtable {
    uint32_t module;       /* an index */
    uint64_t offset;       /* of its first function pointer, less the module's bias */
    const char *rtti_name; /* mangled, without "_Z"; "" if it has no RTTI */
};

struct mt_graph_thread {
    uint64_t tid;
    const char *name;
};

/* A pointer that lies outside all blocks. */
struct mt_graph_root {
    enum mt_root_kind kind;
    uint32_t module, thread; /* 1 + index, or 0 */
    uint32_t depth;          /* of a frame, from the innermost */

    /* In data, the word's address less the module's bias. In thread-local data, its offset in the module's
     * part. In a stack, a return address in the frame's function, less the bias. In a mapping, which one. */
    uint64_t offset;
    uint32_t target, target_offset;
};

/* Offsets in blocks are in bytes, and stop at UINT32_MAX. */
struct mt_heap_graph {
    uint32_t block_count, pointer_count;
    struct mt_graph_block *blocks;
    uint64_t *born_ns;      /* by block, as the time of its event; NULL unless asked for */
    uint32_t *pinned_bytes; /* likewise */

    /* Block b has the pointers from first_pointer[b] up to first_pointer[b + 1], by rising offset. Pointers
     * from a block into itself are left out. */
    uint32_t *first_pointer;
    uint32_t *targets;
    uint32_t *offsets, *target_offsets; /* NULL unless asked for */

    GArray *origins, *vtables, *threads, *roots;
    GArray *modules; /* struct mt_module_definition: all that were loaded */
};

enum { MT_GRAPH_TIMES = 1, MT_GRAPH_PINNED = 2, MT_GRAPH_OFFSETS = 4 };

/* `columns` are MT_GRAPH_ flags. Returns -EBADMSG if the snapshot is damaged, or -ENOMEM. Either way, clear
 * the graph. Its strings live as long as the trace. */
int mt_heap_graph_load(struct mt_heap_graph *graph, struct mt_trace *trace,
                       const struct mt_snapshot *snapshot, unsigned columns);
void mt_heap_graph_clear(struct mt_heap_graph *graph);
