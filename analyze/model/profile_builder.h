/* profile_builder.h: a profile under construction, and the owner of all that a finished one points to. */
#pragma once

#include "model/runs.h"
#include "model/warnings.h"
#include "replay/replay.h"

struct mt_profile_builder {
    struct mt_profile profile; /* first, so that the caller's pointer is one to the whole */
    GArray *rows, *processes, *mappings, *marks, *timeline, *buckets, *moments, *cohorts;
    GArray *leaked_blocks, *holds;
    GArray *union_peaks; /* struct mt_amount by row, as far as any has some */
    struct mt_heaps heaps;
    struct mt_warnings warnings;
    GHashTable *thread_names; /* of Rust's test threads, until tests are named; or NULL */
    GStringChunk *strings;
    GPtrArray *owned_arrays;
};

/* With no trace behind it. The path gives its name. */
struct mt_profile_builder *mt_profile_builder_new_empty(const char *path);
struct mt_profile_builder *mt_profile_builder_new(const struct mt_runs *runs, unsigned moments);
void mt_profile_builder_free(struct mt_profile_builder *builder);

/* Adds a replayed process and what its heaps were like. A union is the last of its heaps, and not yet one of
 * the profile's. */
void mt_profile_builder_add_process(struct mt_profile_builder *builder, const struct mt_replay *replay,
                                    unsigned metrics);

/* Adds to one of the profile's heaps what a process did with it. */
void mt_profile_builder_add_own_heap(struct mt_profile_builder *builder, uint32_t index,
                                     const struct mt_heap *own);

/* Adds the modules of an image and of its ancestors, leaving out the definitions in `done`. */
void mt_profile_builder_add_mappings(struct mt_profile_builder *builder, struct mt_symbols *symbols,
                                     const struct mt_image *image, GHashTable *done);

/* Derives the simplified stacks and fills in the profile's arrays. No stack can be found afterwards. */
void mt_profile_builder_finish(struct mt_profile_builder *builder, struct mt_stack_resolver *stacks);

/* rows.c. For the process that was added last. `metrics` is the query's. */
void mt_profile_builder_add_rows(struct mt_profile_builder *builder, struct mt_replay *replay,
                                 struct mt_stack_resolver *stacks, unsigned metrics);

/* leak_rows.c. Call after mt_profile_builder_add_process(), while the replay still has its live blocks. */
void mt_profile_builder_add_leaks(struct mt_profile_builder *builder, struct mt_replay *replay,
                                  struct mt_stack_resolver *stacks, const struct mt_query *query);

/* snapshot_rows.c. Call after the replay's live blocks are freed, since a snapshot needs their room. */
void mt_profile_builder_add_snapshot(struct mt_profile_builder *builder, struct mt_replay *replay,
                                     struct mt_stack_resolver *stacks, const struct mt_query *query);

/* Whether the process's leaks come from a snapshot. Its scan at exit wins unless a snapshot is named. */
bool mt_profile_builder_prefers_snapshot(const struct mt_replay *replay, const struct mt_query *query);

/* union_rows.c. If the replays summed a union, add or drop it once all rows are added. */
void mt_profile_builder_add_union(struct mt_profile_builder *builder, const char *name, bool keeps_parts);
void mt_profile_builder_drop_union(struct mt_profile_builder *builder);

/* Whether the processes used more than one part of the union. */
bool mt_profile_builder_has_parts(const struct mt_profile_builder *builder, unsigned whole);

/* folded_wrappers.c. Call before the stacks are exported. */
void mt_profile_builder_list_wrappers(struct mt_profile_builder *builder,
                                      const struct mt_stack_resolver *stacks);

/* peak_errors.c. Call once all rows are added. */
void mt_profile_builder_widen_peaks(struct mt_profile_builder *builder);

/* marked_names.c */
void mt_profile_builder_add_thread_names(struct mt_profile_builder *builder, const struct mt_image *image);

/* The row's test without its mark, or NULL if its stack does not bear that out. Stacks must be exported. */
const char *mt_profile_builder_confirm_name(struct mt_profile_builder *builder, const struct mt_row *row);

/* test_names.c. Call once the builder's stacks are exported. */
void mt_profile_builder_name_tests(struct mt_profile_builder *builder);

/* rows.c: the index of an account's heap in the profile, and an empty row for it that lacks its stack. */
uint32_t mt_profile_builder_heap_of(struct mt_profile_builder *builder, const struct mt_replay *replay,
                                    const struct mt_account *account);
struct mt_row mt_profile_builder_row_for(struct mt_profile_builder *builder, const struct mt_replay *replay,
                                         const struct mt_account *account);
