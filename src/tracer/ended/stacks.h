/* stacks.h: gives a process's stacks and names the ids that they have in the totals. A forked process's lower
 * ids are its ancestors', whose definitions are read once in a round, whether they have ended or not. */
#pragma once

#include "tracer/ended/census.h"

struct mt_own_definitions {
    struct mt_table ids;   /* what each stands for */
    struct mt_table marks; /* struct mt_cursor: the fields of each MARK record */
    uint64_t marks_dropped;
    struct mt_cursor obstacle; /* the fields of its OBSTACLE record, if it has one */
};

struct mt_stacks {
    struct mt_census *census;
    struct mt_totals *totals;
    struct mt_table ancestors; /* struct mt_own_definitions */
    void *decompressor;

    uint32_t reading; /* the row of the ancestor whose packets are being walked, or 0 */
    struct mt_packet_walk walk;

    uint32_t process; /* the row of the one that is being merged */
    struct mt_own_definitions own;
    bool undefined; /* one of its ids was not found */
    struct mt_defined_id *chain[MT_MAX_RECORDED_DEPTH];
    uint8_t fields[MT_MOST_DEFINITION_BYTES];
};

void mt_stacks_init(struct mt_stacks *stacks, struct mt_census *census, struct mt_totals *totals,
                    void *decompressor);

/* Turns to another process, whose own definitions go into `arena`. */
void mt_stacks_begin(struct mt_stacks *stacks, uint32_t process, struct mt_arena *arena);

/* Takes in a packet of its definition streams. */
void mt_stacks_add_packet(struct mt_stacks *stacks, const struct mt_found_packet *packet);

/* Does a little work, and returns whether all its ancestors have been read. */
bool mt_stacks_read_ancestors(struct mt_stacks *stacks);

/* Ids that need no definition stay as they are. */
uint32_t mt_stacks_node(struct mt_stacks *stacks, uint32_t id);
uint32_t mt_stacks_name(struct mt_stacks *stacks, uint64_t id);

/* Checks a SEALED or MERGED packet and expands it into `raw`, which has room for its `raw_bytes`. */
bool mt_found_packet_expand(const struct mt_found_packet *packet, void *decompressor, uint8_t *raw);
