/* wording.h: the words that every format uses for what a report shows and how far it can be trusted.
 * Results that are not const are printable text for the caller to g_free(). */
#pragma once

#include "report/tally.h"

/* As options and JSON spell them. Each list ends in NULL. */
extern const char *const mt_metric_names[], *const mt_histogram_names[], *const mt_stack_style_names[];

/* "Retained at the end", "Allocated up to 1.5 s, heap mmap, against old" */
char *mt_wording_subject(const struct mt_report *report);

/* The program and the subject. */
char *mt_wording_title(const struct mt_report *report);

/* The title, the total with its accuracy, and the caveats. For g_strfreev(). */
char **mt_wording_lines(const struct mt_report *report);

/* "estimated from 812 samples (mode bytes, interval 512 KiB)" */
char *mt_wording_sampling(const struct mt_report *report, double samples);

/* The sampling of the report's total, and then ", 0 events lost" */
char *mt_wording_accuracy(const struct mt_report *report);

/* "46.8 MiB ±2% in 301,220 blocks"; with a base, "+1.4 MiB and +210 blocks, from 45.4 MiB to 46.8 MiB" */
char *mt_wording_total(const struct mt_report *report, const struct mt_tally *total);

/* Whether what is retained adds up what several processes held at different times. */
bool mt_wording_sums_ends(const struct mt_profile *profile);

/* What else a reader must know before trusting the figures, one sentence each. For g_strfreev(). */
char **mt_wording_caveats(const struct mt_report *report);

/* Those of the caveats that name an interpreter whose frames are not read. */
char **mt_wording_unread_interpreters(const struct mt_profile *profile);

/* Those of the caveats that say which interpreters' objects the heap leaves out. For g_strfreev(). */
char **mt_wording_omitted_objects(const struct mt_profile *profile);

/* Why no stack is shown, if that is because nothing was recorded; else NULL. */
const char *mt_wording_emptiness(const struct mt_profile *profile);

/* Bytes, or a time for the metric cpu. */
char *mt_wording_size(const struct mt_report *report, double bytes);

/* A size, or a count with --count. With a base it is a change, and has a sign. */
char *mt_wording_value(const struct mt_report *report, double value);

/* "60%", "0.4%" */
char *mt_wording_share(double part, double whole);

char *mt_wording_program(const struct mt_process *process);
char *mt_wording_command(const struct mt_process *process);
char *mt_wording_ending(const struct mt_process *process);

/* The process that stands for the run: the one with the largest peak. NULL if there is none. */
const struct mt_process *mt_wording_main_process(const struct mt_profile *profile);

/* The process, of either run, that was sampled most coarsely. NULL if there is none. */
const struct mt_process *mt_wording_coarsest(const struct mt_report *report);

/* Was the run recorded in a way that gives this metric? */
bool mt_wording_can_measure(const struct mt_profile *profile, enum mt_metric metric);

/* The 95% interval: "1.2 MiB to 40.0 MiB". */
char *mt_wording_range(const struct mt_report *report, const struct mt_tally *tally);

/* Whether some process has this built-in heap. */
bool mt_wording_uses_heap(const struct mt_profile *profile, unsigned number);

/* "the snapshot warm" */
char *mt_wording_snapshot(const char *name);
