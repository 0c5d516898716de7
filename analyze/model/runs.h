/* runs.h: one or more open traces, as they were when opened. */
#pragma once

#include "profile/query.h"
#include "trace/trace.h"

struct mt_runs {
    struct mt_symbols *symbols;
    GPtrArray *traces; /* struct mt_trace */
};

/* `symbols` must outlive the runs and their profiles. */
int mt_runs_open(const char *const *paths, size_t count, struct mt_symbols *symbols, struct mt_runs **out,
                 struct mt_error *err);
void mt_runs_close(struct mt_runs *runs);

static inline struct mt_trace *mt_runs_trace(const struct mt_runs *runs, guint index)
{
    return g_ptr_array_index(runs->traces, index);
}

/* Of the longest. */
uint64_t mt_runs_duration_ns(const struct mt_runs *runs);

/* About how many distinct stacks they have recorded. */
uint64_t mt_runs_count_stacks(const struct mt_runs *runs);
uint64_t mt_images_count_stacks(const GPtrArray *images);

/* Whether it is one run that goes on or was killed, some of whose processes had ended. What those held at
 * their exits is no part of what it holds, so people are shown the moment "now". */
bool mt_runs_outlast_processes(const struct mt_runs *runs);

/* Resolves every recorded address and appends the names to each trace. Safe to interrupt or repeat. */
int mt_runs_embed_symbols(struct mt_runs *runs, struct mt_error *err);

/* Appends the payloads (GBytes) that the trace lacks, as NOTE packets. `what` names them in a message. */
int mt_runs_embed_notes(struct mt_trace *trace, const GPtrArray *payloads, const char *what,
                        struct mt_error *err);

/* The processes and threads that a query asks about; see selection.c. */

/* For each trace, an array of the images wanted. Fails, naming what there is, if a filter matches none. */
int mt_select_images(const struct mt_runs *runs, const struct mt_query *query, GPtrArray **out,
                     struct mt_error *err);

/* Adds the serial numbers of the threads whose name or tid matches, and lists all threads in `choices`. */
void mt_select_threads(const GArray *threads, const char *glob, struct mt_map *serials, GPtrArray *choices);
