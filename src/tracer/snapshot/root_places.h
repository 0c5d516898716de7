/* root_places.h: tells where each root is, so that the analyzer can name it, and writes that. For the copy.
 */
#pragma once

#include "tracer/libc/thread_layout.h"
#include "tracer/snapshot/graph_writer.h"

struct mt_root_entry {
    enum mt_root_kind kind;
    uint32_t module, depth;
    uint64_t offset, target;
};

struct mt_root_places {
    struct mt_graph_writer *writer;
    struct mt_thread_layout layout;
    struct mt_root_entry last;

    /* Of the thread whose roots came last */
    uintptr_t descriptor;
    uint32_t thread;
    struct mt_array frames, storages;
};

/* Returns 0 or -ENOMEM. */
int mt_root_places_start(struct mt_root_places *places, struct mt_graph_writer *writer);

/* Its context is the struct. */
mt_root_observer mt_root_places_write;
