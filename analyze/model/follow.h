/* follow.h: follows a running trace, replaying only what is new, and tells what its live processes hold. */
#pragma once

#include "profile/query.h"

struct mt_watched_process {
    int pid;
    const char *executable;
    const char *const *command;
    double retained_bytes, rss_bytes;
};

/* Valid until the next call on its watch. */
struct mt_glance {
    /* Only its simplified stacks and its rows' retained amounts are filled in. */
    struct mt_profile profile;
    const struct mt_amount *growth; /* by row: the change in bytes over `window_ns`, and its variance */
    uint64_t window_ns;             /* 0 until there have been two updates */

    const struct mt_watched_process *processes; /* once the run has ended, the last that were alive */
    size_t process_count;
    const char *heap;
    bool is_exact, is_paused, has_ended;
    uint64_t lost_events;
    const char *damage; /* or NULL */
};

struct mt_watch;

/* `symbols` must outlive the watch. */
int mt_watch_open(const char *path, struct mt_symbols *symbols, struct mt_watch **out, struct mt_error *err);
void mt_watch_close(struct mt_watch *watch);

/* Reads what has been written since the last update. `now_ns` is on any steady clock. */
void mt_watch_update(struct mt_watch *watch, uint64_t now_ns);

/* Whether the watch can go no further, and one opened anew would: another run has taken the path. */
bool mt_watch_is_outdated(const struct mt_watch *watch);

/* Turns to the next of the heaps that the run has used. */
void mt_watch_next_heap(struct mt_watch *watch);

const struct mt_glance *mt_watch_glance(struct mt_watch *watch);
