/* warnings.h: says why a report could be wrong or empty. Of each kind only the first few lines are kept. */
#pragma once

#include "model/when.h"
#include "replay/replay.h"

struct mt_warnings {
    GPtrArray *lines;
    GHashTable *seen;   /* every line, shown or not */
    GHashTable *counts; /* by kind */
    unsigned left_out;
    bool several_traces; /* so a line must say which it is about */
    bool damaged, incomplete;
    enum mt_integrity of_trace; /* the last one's, as far as that bears on each of its processes */
    struct mt_map lost_track;   /* the images that started a program which was not traced */
    bool times_rounded;
};

void mt_warnings_init(struct mt_warnings *warnings, bool several_traces);
void mt_warnings_clear(struct mt_warnings *warnings);
void mt_warnings_add(struct mt_warnings *warnings, const char *line);

/* Whether the process should have had a leak scan, and had none. */
bool mt_warnings_lacks_scan(const struct mt_replay *replay);

/* Returns the integrity of this process alone. Call after mt_warnings_about_trace(). */
enum mt_integrity mt_warnings_about_process(struct mt_warnings *warnings, const struct mt_replay *replay);

/* `chosen` may be NULL. `rc` is what reading its blocks gave, if `was_read`. */
void mt_warnings_about_snapshots(struct mt_warnings *warnings, const struct mt_replay *replay,
                                 const struct mt_snapshot *chosen, bool was_read, int rc);

/* `source` is what the names of holders in that module came from. */
void mt_warnings_about_holders(struct mt_warnings *warnings, const char *path, enum mt_module_state source);
void mt_warnings_about_mark(struct mt_warnings *warnings, const char *name, const struct mt_when *when);
void mt_warnings_about_peak(struct mt_warnings *warnings, const struct mt_heap *heap);

/* `selected` holds the images that the query asks about. */
void mt_warnings_about_trace(struct mt_warnings *warnings, const struct mt_trace *trace,
                             const GPtrArray *selected);

/* Call after addresses have been resolved. */
void mt_warnings_about_dropped_lines(struct mt_warnings *warnings);
void mt_warnings_about_stacks(struct mt_warnings *warnings, const GArray *mappings, bool shortened);

/* The lines, ending in NULL. */
const char *const *mt_warnings_finish(struct mt_warnings *warnings);

/* Describes a fault from mt_fault_pack(), the caller's to g_free(). */
char *mt_warnings_fault(uint64_t fault);
