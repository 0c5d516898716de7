/* round.h: one round of condensing, in small pieces of work that any thread may do next: it finds the
 * packets, loads the last checkpoint but for its sums, accumulates the oldest history, merges the old sums
 * with the new, writes and commits a new checkpoint, and frees the extents that this supersedes. Work is
 * counted in bytes of events, or what takes as long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What outlasts a round. */
struct mt_round_carry_over {
    uint64_t start_ns; /* of the process */
    uint64_t marks_passed;
    uint32_t generation; /* the last that was begun */
    unsigned coarseness; /* each step keeps fewer moments and marks */

    /* Of the checkpoint that was committed last, and of its round */
    uint32_t first_sum_packet;
    uint64_t sums, accounts;
    bool wants_grouping;
    bool was_cut_short; /* for the sake of memory */
    uint64_t work, condensed_bytes;
};

struct mt_round_goal {
    double history_share;  /* the oldest part of the history that should go */
    uint64_t summed_bytes; /* that the checkpoint's sums should take at most */
    uint64_t packet_bytes; /* of each packet of it, expanded */
};

/* NULL if there is no memory. */
struct mt_round *mt_round_begin(struct mt_round_carry_over *carry_over, const struct mt_round_goal *goal);

/* Does about this much work. Returns 1 if there is more, 0 if not, or a negative errno. After a failure the
 * trace is as it was, but for packets that the next round frees. */
int mt_round_advance(struct mt_round *round, uint64_t work);

/* The share of the round's work that is done, by an estimate. */
double mt_round_progress(const struct mt_round *round);

void mt_round_end(struct mt_round *round);
