/* graph_writer.h: what the files that write a snapshot's graph share. */
#pragma once

#include "tracer/leaks/survey.h"
#include "tracer/libc/loader.h"
#include "tracer/snapshot/packets.h"

struct mt_graph_thread_name {
    int tid;
    char name[16];
};

struct mt_graph_writer {
    struct mt_snapshot_packets packets;
    struct mt_snapshot_facts *facts;
    struct mt_survey *survey;
    struct mt_heap_view heap; /* in which the links of Python's collector hold nothing, even while it runs */
    const struct mt_array *threads; /* of struct mt_graph_thread_name, by rising tid */
};

/* As in a snapshot's records: from 1, in the loader's order. 0 for NULL, and for a module in another
 * namespace. */
static inline uint32_t mt_graph_module_number(const struct link_map *module)
{
    uint32_t number = 1;
    const struct link_map *listed = mt_loader_executable();
    for (; listed && listed != module; listed = listed->l_next)
        number++;
    return listed ? number : 0;
}
